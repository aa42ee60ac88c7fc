find_package(CLI11 REQUIRED)

add_executable(generate_traffic EXCLUDE_FROM_ALL generate_traffic.cpp traffic.cpp)
target_link_libraries(generate_traffic PRIVATE engine_capture CLI11::CLI11)
compile_as_one_file(generate_traffic)

if(RDMASCOPE_GUI)
    add_executable(gui_benchmark EXCLUDE_FROM_ALL gui_benchmark.cpp traffic.cpp)
    target_link_libraries(gui_benchmark PRIVATE gui_views)
    compile_as_one_file(gui_benchmark)
endif()
