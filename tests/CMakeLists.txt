find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit_tests ${unit_sources})
# Optimising the tests would take longer than running them.
target_compile_options(unit_tests PRIVATE -O0)
target_link_libraries(unit_tests PRIVATE rdmascope_capture rdmascope_replay GTest::gmock GTest::gtest rapidcheck)
add_test(NAME unit COMMAND unit_tests)
