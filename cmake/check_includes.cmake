# Fails if one of FILES includes a header of the project from a folder that is not ALLOWED. Else it writes STAMP.
cmake_minimum_required(VERSION 3.25)

foreach(file ${FILES})
    file(STRINGS ${file} includes REGEX "^#include \"")
    foreach(include ${includes})
        string(REGEX REPLACE "^#include \"(.*)/[^/]*\".*" "\\1" folder "${include}")
        if(NOT folder IN_LIST ALLOWED)
            message(FATAL_ERROR "${file} has ${include}, but its folder does not use ${folder}; see add_folder()")
        endif()
    endforeach()
endforeach()
file(WRITE ${STAMP} "")
