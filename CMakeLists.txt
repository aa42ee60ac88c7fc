cmake_minimum_required(VERSION 3.25)
project(rdmascope VERSION 0.1.0 LANGUAGES CXX)

option(RDMASCOPE_TESTS "Build the tests" OFF)
option(RDMASCOPE_SANITIZE "Build with ASan, UBSan and checked containers" OFF)
# A warning that only another compiler knows must not stop a user's build.
set(is_tested_compiler OFF)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION MATCHES "^12\\.")
    set(is_tested_compiler ON)
endif()
option(RDMASCOPE_WERROR "Treat warnings as errors" ${is_tested_compiler})

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The engine is linked into the plugin, which must export nothing of it.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Designated initialisers leave members out on purpose, and g++ 12 takes an empty optional for uninitialised.
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
if(RDMASCOPE_WERROR)
    add_compile_options(-Werror)
endif()
if(RDMASCOPE_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O0 -g1 -UNDEBUG)
    add_compile_definitions(_GLIBCXX_ASSERTIONS)
    add_link_options(-fsanitize=address,undefined)
endif()
include_directories(${PROJECT_SOURCE_DIR})

find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
pkg_check_modules(wireshark REQUIRED IMPORTED_TARGET wireshark)

add_subdirectory(engine)
add_subdirectory(replay)
add_subdirectory(agent)
add_subdirectory(cli)
add_subdirectory(plugin)
if(RDMASCOPE_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
