pkg_check_modules(rdma_core REQUIRED IMPORTED_TARGET libibverbs librdmacm libibumad)

file(GLOB agent_sources CONFIGURE_DEPENDS *.cpp)
add_executable(rdmascope-agent ${agent_sources})
target_compile_definitions(rdmascope-agent PRIVATE RDMASCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmascope-agent PRIVATE rdmascope_live PkgConfig::rdma_core)
