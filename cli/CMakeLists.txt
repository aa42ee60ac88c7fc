find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)

file(GLOB cli_sources CONFIGURE_DEPENDS *.cpp syntax/*.cpp)
add_executable(rdmascope ${cli_sources})
target_compile_definitions(rdmascope PRIVATE RDMASCOPE_VERSION="${PROJECT_VERSION}")
target_link_libraries(rdmascope PRIVATE rdmascope_capture rdmascope_live CLI11::CLI11 nlohmann_json::nlohmann_json
    pugixml::pugixml)
add_dependencies(rdmascope rdmascope-agent) # The lab takes it into the guest.

# The man pages and completions, laid out as they are under share/.
add_custom_command(TARGET rdmascope POST_BUILD VERBATIM
    COMMAND ${PROJECT_SOURCE_DIR}/packaging/generate $<TARGET_FILE:rdmascope> ${PROJECT_BINARY_DIR}/generated)

# The GUI finds these relative to itself.
foreach(sample fault-write-packet-lost fault-receiver-not-ready fault-bit-flip fault-link-dies cm-reject-no-listener rping-ipv4)
    configure_file(../captures/rxe/${sample}.pcap ${PROJECT_BINARY_DIR}/share/rdmascope/samples/${sample}.pcap COPYONLY)
endforeach()

# What RDMASCOPE_WIRESHARK=OFF gives, for the tests. Its reader comes first, so the one for libwiretap is not linked.
if(RDMASCOPE_TESTS AND RDMASCOPE_WIRESHARK)
    add_executable(rdmascope-libpcap-only EXCLUDE_FROM_ALL $<TARGET_OBJECTS:rdmascope> ../engine/capture/without_wiretap.cpp)
    get_target_property(cli_libraries rdmascope LINK_LIBRARIES)
    target_link_libraries(rdmascope-libpcap-only PRIVATE -Wl,--as-needed ${cli_libraries})
endif()
