find_package(CLI11 REQUIRED)
pkg_check_modules(rdma_core REQUIRED IMPORTED_TARGET libibverbs librdmacm libibumad)

add_folder(agent USES replay/target/agent PRIVATE_LINKS CLI11::CLI11 PkgConfig::rdma_core)
add_executable(rdmascope-agent $<TARGET_OBJECTS:agent>)
target_link_libraries(rdmascope-agent PRIVATE agent)
