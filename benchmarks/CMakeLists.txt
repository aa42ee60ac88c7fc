if(RDMASCOPE_GUI)
    add_executable(gui_benchmark EXCLUDE_FROM_ALL gui_benchmark.cpp traffic.cpp)
    target_link_libraries(gui_benchmark PRIVATE rdmascope_gui)
endif()
