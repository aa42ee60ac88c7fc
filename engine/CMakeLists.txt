pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(pcap REQUIRED IMPORTED_TARGET libpcap)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(WIRETAP_LIBRARY wiretap HINTS ${wireshark_LIBRARY_DIRS} REQUIRED)
find_library(WSUTIL_LIBRARY wsutil HINTS ${wireshark_LIBRARY_DIRS} REQUIRED)

file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS wire/*.cpp analysis/*.cpp comparison/*.cpp transport/*.cpp management/*.cpp endpoint/*.cpp
    editing/*.cpp timeline/*.cpp)
add_library(rdmascope_engine STATIC ${engine_sources})
target_link_libraries(rdmascope_engine PUBLIC fmt::fmt PRIVATE PkgConfig::isal)

# The engine's only I/O. It leaves libwireshark out, which takes longer to load than most captures.
file(GLOB capture_sources CONFIGURE_DEPENDS capture/*.cpp)
add_library(rdmascope_capture STATIC ${capture_sources})
target_compile_definitions(rdmascope_capture PRIVATE ZLIB_CONST)
target_include_directories(rdmascope_capture SYSTEM PRIVATE ${wireshark_INCLUDE_DIRS})
target_link_libraries(rdmascope_capture
    PUBLIC rdmascope_engine Threads::Threads
    PRIVATE ${WIRETAP_LIBRARY} ${WSUTIL_LIBRARY} PkgConfig::glib PkgConfig::pcap ZLIB::ZLIB)
