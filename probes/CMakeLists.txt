# The program finds these relative to itself.
file(GLOB probe_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.probe *.deviations)
foreach(name ${probe_files})
    configure_file(${name} ${PROJECT_BINARY_DIR}/share/rdmascope/probes/${name} COPYONLY)
endforeach()
