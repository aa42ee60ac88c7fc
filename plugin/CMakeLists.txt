add_library(rdmascope_plugin MODULE capture_state.cpp plugin.cpp statistics.cpp tree.cpp)
set_target_properties(rdmascope_plugin PROPERTIES
    PREFIX ""
    OUTPUT_NAME rdmascope
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/plugins/${wireshark_series}/epan)
target_compile_definitions(rdmascope_plugin PRIVATE RDMASCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmascope_plugin PRIVATE rdmascope_engine PkgConfig::wireshark PkgConfig::glib)
target_link_options(rdmascope_plugin PRIVATE -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
# Its global `protocol` would be shadowed by the others' parameters.
set_source_files_properties(plugin.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
