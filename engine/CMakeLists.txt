pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
pkg_check_modules(icu REQUIRED IMPORTED_TARGET icu-uc)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS wire/*.cpp analysis/*.cpp comparison/*.cpp transport/*.cpp management/*.cpp endpoint/*.cpp
    editing/*.cpp timeline/*.cpp index/*.cpp)
add_library(rdmascope_engine STATIC ${engine_sources})
target_link_libraries(rdmascope_engine PUBLIC fmt::fmt PRIVATE PkgConfig::isal)

# The engine's only I/O.
file(GLOB capture_sources CONFIGURE_DEPENDS capture/*.cpp)
list(FILTER capture_sources EXCLUDE REGEX "/(wiretap_reader|without_wiretap)\\.cpp$")
add_library(rdmascope_capture STATIC ${capture_sources})
target_compile_definitions(rdmascope_capture PRIVATE ZLIB_CONST)
target_link_libraries(rdmascope_capture PUBLIC rdmascope_engine Threads::Threads PRIVATE PkgConfig::icu PkgConfig::pcap ZLIB::ZLIB)
set_source_files_properties(capture/wiretap_reader.cpp capture/without_wiretap.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(RDMASCOPE_WIRESHARK)
    # It leaves libwireshark out, which takes longer to load than most captures.
    find_library(WIRETAP_LIBRARY wiretap HINTS ${wireshark_LIBRARY_DIRS} REQUIRED)
    find_library(WSUTIL_LIBRARY wsutil HINTS ${wireshark_LIBRARY_DIRS} REQUIRED)
    target_sources(rdmascope_capture PRIVATE capture/wiretap_reader.cpp)
    target_include_directories(rdmascope_capture SYSTEM PRIVATE ${wireshark_INCLUDE_DIRS})
    target_link_libraries(rdmascope_capture PRIVATE ${WIRETAP_LIBRARY} ${WSUTIL_LIBRARY} PkgConfig::glib)
else()
    target_sources(rdmascope_capture PRIVATE capture/without_wiretap.cpp)
endif()
