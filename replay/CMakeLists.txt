file(GLOB_RECURSE replay_sources CONFIGURE_DEPENDS *.cpp)
add_library(rdmascope_replay STATIC ${replay_sources})
target_link_libraries(rdmascope_replay PUBLIC rdmascope_engine)
