find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp syntax/*.cpp)
add_executable(rdmascope ${cli_sources})
target_compile_definitions(rdmascope PRIVATE RDMASCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmascope PRIVATE rdmascope_capture rdmascope_live CLI11::CLI11 nlohmann_json::nlohmann_json)
add_dependencies(rdmascope rdmascope-agent) # The lab takes it into the guest.
