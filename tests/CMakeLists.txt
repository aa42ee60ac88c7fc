find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB_RECURSE unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
# Optimising the tests would take longer than running them.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE engine_input engine_index_compare engine_index_timeline replay_player replay_probe replay_serve
    replay_shrink GTest::gmock GTest::gtest rapidcheck)
target_compile_definitions(unit_tests PRIVATE PROJECT_FOLDER="${PROJECT_SOURCE_DIR}/")
compile_as_one_file(unit_tests)
add_test(NAME unit COMMAND unit_tests)

# The tests of the code that starts threads. For TSan, they build faster than all the tests.
add_executable(thread_tests EXCLUDE_FROM_ALL unit/capture/plain_reader_test.cpp unit/os/producer_test.cpp)
set_target_properties(thread_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(thread_tests PRIVATE engine_input engine_analysis GTest::gmock GTest::gtest_main)

add_subdirectory(fuzz)
add_subdirectory(mutants)

if(RDMASCOPE_GUI)
    find_package(Qt6 REQUIRED COMPONENTS Test)
    add_executable(gui_tests gui/window_test.cpp ../benchmarks/traffic.cpp)
    set_target_properties(gui_tests PROPERTIES AUTOMOC ON)
    target_compile_options(gui_tests PRIVATE -O0)
    target_compile_definitions(gui_tests PRIVATE CAPTURES="${PROJECT_SOURCE_DIR}/captures/"
        CRAFTED="${CMAKE_CURRENT_SOURCE_DIR}/captures/")
    target_link_libraries(gui_tests PRIVATE gui_views Qt6::Test)
    compile_as_one_file(gui_tests)
    add_test(NAME gui COMMAND gui_tests)
endif()
