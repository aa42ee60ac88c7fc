#include "cli/serve/serve.hpp"

#include "cli/common/commands.hpp"
#include "cli/common/target_options.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope::cli {
namespace {

void add_fixed_qps(CLI::App& command, replay::FixedQps& fixed) {
    CLI::Option* qpn =
        add_values(command, "--qpn", fixed.qpns, parse_qpn, a_qpn, "Create a QP with this QPN")->type_name("N");
    put_in_group("Without CM",
                 {qpn,
                  add_values(command, "--peer-qpn", fixed.peer_qpns, parse_qpn, a_qpn, "The QPN of the peer's QP")
                      ->type_name("N")
                      ->needs(qpn),
                  add_choice(command, "--service", fixed.service,
                             {{"rc", Service::rc}, {"uc", Service::uc}, {"ud", Service::ud}},
                             "The QP's transport service (default: rc)")
                      ->needs(qpn),
                  add_number<Psn>(command, "--psn", fixed.receive_psn, 0, Psn::modulus - 1,
                                  "The first PSN that the QP expects (default: 0)")
                      ->needs(qpn),
                  add_number<Psn>(command, "--send-psn", fixed.send_psn, 0, Psn::modulus - 1,
                                  "The PSN of the QP's first request (default: 0)")
                      ->needs(qpn),
                  add_path_mtu(command, fixed.mtu, "The QP's path MTU (default: 1024)")->needs(qpn),
                  add_number<QKey>(command, "--qkey", fixed.qkey, 0, UINT32_MAX, "The QP's Q_Key (default: 0x11111111)")
                      ->needs(qpn)});
}

}  // namespace

Command add_serve(CLI::App& app) {
    const auto kept = std::make_shared<ServeArguments>();
    ServeArguments& arguments = *kept;
    CLI::App& command =
        add_command(app, "serve", "Act as an RDMA peer that explains why it refuses a packet", arguments.format);
    replay::ServeOptions& options = arguments.options;
    add_link_options(command, arguments.target,
                     {.address = "Our IP address",
                      .peer = "Accept packets only from this host; required on an interface",
                      .mac = "Our MAC address on a socket (default: 02:00:00:00:00:03)"});
    add_number<std::uint16_t>(command, "--port", options.port, 0, UINT16_MAX,
                              "The rdma_cm port to listen on (default: every service)");
    add_number<PKey>(command, "--pkey", options.pkey, 1, UINT16_MAX, "Our P_Key (default: 0xffff)");
    add_value(command, "--duration", arguments.duration, parse_seconds, a_time,
              "Stop after this long (default: at Ctrl-C)")
        ->type_name("SECONDS");
    add_record(command, arguments.record);
    command.add_flag("--all", arguments.all, "Also log every message");
    put_in_group("Messages",
                 {command.add_flag("--sink", options.sinks, "Receive messages without echoing them"),
                  add_number<std::uint32_t>(command, "--receive-size", options.receive_size, 0, max_message_size,
                                            "The size of each receive buffer (default: 1 MiB)"),
                  add_number<std::uint32_t>(command, "--send", options.greetings, 0, UINT32_MAX,
                                            "Send this many messages of zeros on each new connection"),
                  add_number<std::uint32_t>(command, "--send-size", options.greeting_size, 0, max_message_size,
                                            "The size of those messages (default: 64)"),
                  add_number<std::uint64_t>(command, "--disconnect-after", options.disconnect_after, 0, UINT32_MAX,
                                            "Disconnect a CM connection after receiving this many messages")});
    put_in_group("Memory region", {add_number<MemoryKey>(command, "--rkey", options.region.key, 0, UINT32_MAX,
                                                         "Its R_Key (default: 0x1234)"),
                                   add_number<std::uint64_t>(command, "--region-address", options.region.address, 0,
                                                             UINT64_MAX, "Its address (default: 0x10000)"),
                                   add_number<std::uint64_t>(command, "--region-size", options.region.length, 0,
                                                             UINT64_MAX, "Its size (default: 16 MiB)")});
    add_fixed_qps(command, options.fixed);
    return {&command, [kept] { return serve(*kept); }};
}

}  // namespace rdmascope::cli
