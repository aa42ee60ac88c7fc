# Each folder of C++ is a library. It names the folders directly below it, and can include only those and what lies
# below them. A folder must be declared before it is used, so there are no cycles.
#
#     add_folder(engine/analysis/recovery USES engine/analysis/scoreboard LINKS fmt::fmt)
#
# The library is engine_analysis_recovery. EXCLUDES names sources that it leaves out. PRIVATE_LINKS are libraries that
# its headers do not need.
#
# Each file compiles on its own. Headers take most of the compiler's and the linter's time, so RDMASCOPE_UNITY compiles
# each library as one file. After compile_together(FOLDER), that folder and all those in it are one file.

function(compile_together folder)
    if(RDMASCOPE_UNITY)
        string(REPLACE / _ name ${folder}/unity)
        add_library(${name} STATIC)
        set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
        set(unity_library ${name} PARENT_SCOPE)
        set(unity_folder ${folder} PARENT_SCOPE)
    endif()
endfunction()

function(add_folder folder)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LINKS;PRIVATE_LINKS;EXCLUDES")
    string(REPLACE / _ name ${folder})
    file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.[ch]pp)
    set(headers ${files})
    list(FILTER headers INCLUDE REGEX "\\.hpp$") # for moc
    set(sources ${files})
    list(FILTER sources INCLUDE REGEX "\\.cpp$")
    foreach(excluded ${arg_EXCLUDES})
        list(REMOVE_ITEM sources ${PROJECT_SOURCE_DIR}/${folder}/${excluded})
    endforeach()

    set(allowed ${folder})
    set(compiled_in ${name})
    if(unity_library AND "${folder}/" MATCHES "^${unity_folder}/")
        set(compiled_in ${unity_library})
        add_library(${name} INTERFACE)
        target_link_libraries(${name} INTERFACE ${compiled_in})
    else()
        add_library(${name} STATIC)
        set_target_properties(${name} PROPERTIES UNITY_BUILD ${RDMASCOPE_UNITY} UNITY_BUILD_MODE GROUP)
    endif()
    foreach(used ${arg_USES})
        string(REPLACE / _ used_name ${used})
        get_target_property(below ${used_name} ALLOWED_FOLDERS)
        list(APPEND allowed ${below})
        get_target_property(used_is_in ${used_name} COMPILED_IN)
        if(NOT used_is_in STREQUAL compiled_in)
            target_link_libraries(${compiled_in} PUBLIC ${used_name})
        endif()
    endforeach()
    list(REMOVE_DUPLICATES allowed)
    set_target_properties(${name} PROPERTIES ALLOWED_FOLDERS "${allowed}" COMPILED_IN ${compiled_in})
    target_sources(${compiled_in} PRIVATE ${sources} ${headers})
    target_link_libraries(${compiled_in} PUBLIC ${arg_LINKS} PRIVATE ${arg_PRIVATE_LINKS})
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP all)

    set(stamp ${PROJECT_BINARY_DIR}/includes/${name}.checked)
    add_custom_command(OUTPUT ${stamp} DEPENDS ${files} COMMENT "Checking the includes of ${folder}" VERBATIM
        COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" "-DALLOWED=${allowed}" -DSTAMP=${stamp}
            -P ${PROJECT_SOURCE_DIR}/cmake/check_includes.cmake)
    target_sources(${compiled_in} PRIVATE ${stamp})
endfunction()

# For a program or a test that is no folder of the product.
function(compile_as_one_file target)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ${RDMASCOPE_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endfunction()
