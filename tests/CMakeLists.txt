find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
# Optimising the tests would take longer than running them.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE rdmascope_capture rdmascope_replay GTest::gmock GTest::gtest rapidcheck)
add_test(NAME unit COMMAND unit_tests)

if(RDMASCOPE_GUI)
    find_package(Qt6 REQUIRED COMPONENTS Test)
    add_executable(gui_tests gui/window_test.cpp ../benchmarks/traffic.cpp)
    set_target_properties(gui_tests PROPERTIES AUTOMOC ON)
    target_compile_options(gui_tests PRIVATE -O0)
    target_compile_definitions(gui_tests PRIVATE CAPTURES="${PROJECT_SOURCE_DIR}/captures/")
    target_link_libraries(gui_tests PRIVATE rdmascope_gui Qt6::Test)
    add_test(NAME gui COMMAND gui_tests)
endif()
