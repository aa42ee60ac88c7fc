find_package(Qt6 REQUIRED COMPONENTS Widgets Svg)
set(CMAKE_AUTOMOC ON)

# A library, so that the tests drive the real window.
file(GLOB gui_sources CONFIGURE_DEPENDS *.cpp)
list(FILTER gui_sources EXCLUDE REGEX "/main\\.cpp$")
add_library(rdmascope_gui STATIC ${gui_sources})
target_compile_definitions(rdmascope_gui PUBLIC QT_NO_KEYWORDS RDMASCOPE_VERSION="${PROJECT_VERSION}")
# The work is the engine's and Qt's, and this builds faster.
target_compile_options(rdmascope_gui PRIVATE -Og)
target_link_libraries(rdmascope_gui PUBLIC rdmascope_capture Qt6::Widgets PRIVATE Qt6::Svg)

add_executable(rdmascope-gui main.cpp)
target_link_libraries(rdmascope-gui PRIVATE rdmascope_gui)
add_dependencies(rdmascope-gui rdmascope) # which does its replays
