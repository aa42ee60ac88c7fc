find_package(nlohmann_json REQUIRED)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)

# Like the engine, this has no I/O and no clock.
file(GLOB replay_sources CONFIGURE_DEPENDS plan/*.cpp player/*.cpp probes/*.cpp serve/*.cpp shrink/*.cpp target/*.cpp trace/*.cpp)
add_library(rdmascope_replay STATIC ${replay_sources})
target_link_libraries(rdmascope_replay PUBLIC rdmascope_engine)

file(GLOB live_sources CONFIGURE_DEPENDS agent/*.cpp lab/*.cpp live/*.cpp rig/*.cpp)
add_library(rdmascope_live STATIC ${live_sources})
target_link_libraries(rdmascope_live PUBLIC rdmascope_replay PRIVATE PkgConfig::pcap nlohmann_json::nlohmann_json)

add_subdirectory(lab/workload)

# The program finds these relative to itself.
foreach(script fetch-kernel pack-programs prepare-kernel start-guest)
    configure_file(lab/${script} ${PROJECT_BINARY_DIR}/libexec/rdmascope/${script} COPYONLY)
endforeach()
add_subdirectory(../probes probes)
