add_folder(replay/os USES engine/wire LINKS Threads::Threads)
add_folder(replay/verbs USES engine/endpoint/cm engine/scratch)
add_folder(replay/target/builtin USES replay/verbs engine/endpoint)
add_folder(replay/target/agent USES replay/verbs replay/os PRIVATE_LINKS nlohmann_json::nlohmann_json)
add_folder(replay/target/link USES replay/verbs replay/os PRIVATE_LINKS PkgConfig::pcap)
add_folder(replay/target/lab USES replay/target/link engine/wire/editing PRIVATE_LINKS nlohmann_json::nlohmann_json)
add_folder(replay/target USES engine/capture replay/target/agent replay/target/builtin replay/target/lab)

add_folder(replay/plan USES replay/verbs replay/os)

compile_together(replay/planner)
add_folder(replay/planner/trace USES replay/plan engine/index)
add_folder(replay/planner/qp USES replay/planner/trace)
add_folder(replay/planner/order USES replay/planner/qp)
add_folder(replay/planner/stream USES replay/planner/order)
add_folder(replay/planner/peer USES replay/planner/qp)
add_folder(replay/planner USES replay/planner/stream replay/planner/peer)

compile_together(replay/probe)
add_folder(replay/probe/script USES replay/plan)
add_folder(replay/probe/profile USES replay/probe/script engine/wire/editing)
add_folder(replay/probe/dut USES replay/probe/profile replay/target/builtin)
add_folder(replay/probe/packets USES replay/probe/dut engine/wire/editing)
add_folder(replay/probe USES replay/probe/packets replay/target)

compile_together(replay/player)
add_folder(replay/player/matching USES replay/plan engine/analysis/protocols)
add_folder(replay/player/tcp USES replay/player/matching)
add_folder(replay/player USES replay/player/tcp replay/target)

add_folder(replay/serve USES replay/plan replay/target engine/analysis)
add_folder(replay/shrink USES replay/planner replay/player replay/probe)

# g++ 12 takes an empty optional in peer_work.cpp for uninitialised.
get_target_property(peer_library replay_planner_peer COMPILED_IN)
target_compile_options(${peer_library} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

add_subdirectory(target/lab/workload)

# The program finds these relative to itself.
foreach(script fetch-kernel pack-programs pack-system packing.sh prepare-kernel start-guest)
    configure_file(target/lab/${script} ${PROJECT_BINARY_DIR}/libexec/rdmascope/${script} COPYONLY)
endforeach()
add_executable(receive-job target/lab/receive_job/main.cpp)
set_target_properties(receive-job PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/rdmascope)
add_subdirectory(target/lab/recipes)
add_subdirectory(../probes probes)
