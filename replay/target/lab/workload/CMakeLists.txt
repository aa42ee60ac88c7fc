# It needs nothing else of rdmascope, so that it can also be built alone, against another rdma-core.
cmake_minimum_required(VERSION 3.25)
project(workload LANGUAGES CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(workload_rdma REQUIRED IMPORTED_TARGET libibverbs librdmacm libibumad)

add_executable(workload EXCLUDE_FROM_ALL connection.cpp main.cpp operations.cpp rmpp.cpp)
target_compile_features(workload PRIVATE cxx_std_20)
target_include_directories(workload PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/../../../..)
target_link_libraries(workload PRIVATE PkgConfig::workload_rdma)
set_target_properties(workload PROPERTIES UNITY_BUILD ON)

include(CheckCXXSourceCompiles)
set(CMAKE_REQUIRED_INCLUDES ${workload_rdma_INCLUDE_DIRS})
check_cxx_source_compiles("#include <infiniband/verbs.h>\nint main() { return IBV_WR_FLUSH; }" VERBS_HAVE_FLUSH)
if(VERBS_HAVE_FLUSH)
    target_compile_definitions(workload PRIVATE VERBS_HAVE_FLUSH)
endif()
