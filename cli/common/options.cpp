#include "cli/common/options.hpp"

#include "engine/base/errors.hpp"
#include "engine/capture/writer.hpp"
#include "engine/input/fabric_files.hpp"
#include "engine/wire/roce_ports.hpp"

namespace rdmascope::cli {
namespace {

/// It may be repeated. `take` throws for a text that it cannot read.
CLI::Option* add_edit(CLI::App& command, const std::string& name, const std::string& form, const std::string& help,
                      std::function<void(const std::string&)> take) {
    const auto take_each = [name, take = std::move(take)](const std::vector<std::string>& texts) {
        try {
            std::ranges::for_each(texts, take);
        } catch (const InputError& error) {
            throw CLI::ValidationError{name, error.what()};
        }
    };
    return command.add_option_function<std::vector<std::string>>(name, take_each, help)
        ->allow_extra_args(false)
        ->type_name(form);
}

auto fault_adder(CLI::App& command, std::vector<Fault>& faults) {
    return [&](const std::string& name, Fault::Kind kind, const std::string& form, const std::string& help) {
        return add_edit(command, name, form, help, [&faults, name, kind](const std::string& text) {
            faults.emplace_back(parse_fault(kind, text)).text = name + ' ' + text;
        });
    };
}

}  // namespace

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help) {
    CLI::App& command = *app.add_subcommand(name, help);
    command.set_version_flag("--version", "rdmascope " RDMASCOPE_VERSION);
    return command;
}

CLI::App& add_command(CLI::App& app, const std::string& name, const std::string& help, Format& format) {
    CLI::App& command = add_command(app, name, help);
    add_choice(command, "--format", format, {{"text", Format::text}, {"json", Format::json}},
               "The output format (default: text)");
    return command;
}

void add_udp_port(CLI::App& command) {
    const auto parse_port = [](std::string_view text) {
        return parse_number(text, UINT16_MAX) > 0U ? parse_number(text, UINT16_MAX) : std::nullopt;
    };
    const auto take = [=](const std::vector<std::string>& texts) {
        std::vector<std::uint16_t> ports;
        ports.reserve(texts.size());
        for (const std::string& text : texts)
            ports.push_back(
                static_cast<std::uint16_t>(parse_or_refuse("--udp-port", text, parse_port, "a port from 1 to 65535")));
        set_extra_roce_ports(std::move(ports));
    };
    command
        .add_option_function<std::vector<std::string>>("--udp-port", take,
                                                       "Read RoCEv2 on this UDP port as well as on 4791")
        ->allow_extra_args(false)
        ->delimiter(',')
        ->type_name("PORT");
}

CLI::Option* add_capture_output(CLI::App& command, const std::string& name, std::string& path,
                                const std::string& help) {
    const auto take = [&path](const std::string& text) {
        static_cast<void>(CaptureName{text});
        path = text;
    };
    return command.add_option_function<std::string>(name, take, help)->type_name(name.starts_with('-') ? "OUT" : "");
}

CLI::Option* add_force(CLI::App& command, bool& forces) {
    return command.add_flag("--force", forces, "Replace an output file that already exists");
}

CLI::Option* add_record(CLI::App& command, Output& output, const std::string& help) {
    CLI::Option* record = add_capture_output(command, "--record", output.path, help);
    add_force(command, output.may_replace)->needs(record);
    return record;
}

void add_fail_on(CLI::App& command, std::optional<Severity>& lowest) {
    add_choice(command, "--fail-on", lowest,
               {{"error", Severity::error}, {"warning", Severity::warning}, {"never", std::nullopt}},
               "The lowest severity that gives exit status 1 (default: error)");
}

void add_hosts_file(CLI::App& command, HostNames& names) {
    command
        .add_option_function<std::string>(
            "--hosts", [&names](const std::string& path) { names = read_hosts(path); },
            "A file with an address and a name on each line, such as /etc/hosts")
        ->type_name("FILE");
}

void add_analysis_options(CLI::App& command, AnalysisOptions& options) {
    add_udp_port(command);
    add_path_mtu(command, options.path_mtu,
                 "The path MTU of every QP (default: taken from CM or from the packet sizes)");
    command
        .add_option("--ud-receive-size", options.ud_receive_size,
                    "The size of UD receive buffers, including the 40 bytes for the GRH")
        ->check(CLI::Range{0U, 1U << 31}.description(""))
        ->type_name("N");
}

void add_faults(CLI::App& command, std::vector<Fault>& faults) {
    const auto add_fault = fault_adder(command, faults);
    using enum Fault::Kind;
    put_in_group(
        "Faults, for PACKETS such as 27 or 5-9,12 or bth.opcode=17,every:3 or all",
        {add_fault("--set", set, "FIELD=VALUE[@PACKETS]", "Set a header field, such as bth.resv6a=0x10"),
         add_fault("--drop", drop, "PACKETS", "Drop these packets"),
         add_fault("--duplicate", duplicate, "PACKETS", "Send each of these packets twice"),
         add_fault("--delay", delay, "SECONDS[@PACKETS]", "Delay these packets, so that later packets overtake them"),
         add_fault("--corrupt", corrupt, "PACKETS", "Flip one bit in these packets, so that the ICRC is wrong"),
         add_fault("--mark-ecn", mark_congestion, "PACKETS",
                   "Set ECN to CE in these packets, as a congested switch does"),
         add_fault("--cut", cut, "PACKETS", "Drop the first of these packets and everything after it")});
}

void add_path_faults(CLI::App& command, std::vector<Fault>& faults) {
    const auto add_fault = fault_adder(command, faults);
    using enum Fault::Kind;
    put_in_group("Faults of a router or switch on the path",
                 {add_fault("--reject", reject, "REASON[@PACKETS]",
                            "Drop these packets with an ICMP error: ttl-expired, prohibited or host-unreachable"),
                  add_fault("--narrow-hop", narrow_hop, "MTU[@PACKETS]",
                            "Drop longer IP packets with ICMP 'fragmentation needed' or 'packet too big'"),
                  add_fault("--tag", tag, "VLAN[@PACKETS]", "Add a VLAN tag, as a switch port in the wrong VLAN does"),
                  add_fault("--shape", shape, "MBIT[,queue:BYTES][,ecn:BYTES][@PACKETS]",
                            "Limit the rate to this many Mb/s, with a queue that drops packets when it is full and may "
                            "mark them before")});
}

void add_edits(CLI::App& command, Edits& edits) {
    Mappings& mappings = edits.mappings;
    put_in_group(
        "Mappings",
        {add_edit(command, "--map-address", "OLD=NEW", "Replace an address in headers and in CM messages",
                  [&](const std::string& text) { add_address_mapping(mappings, text); }),
         add_edit(command, "--map-qpn", "[ADDRESS/]OLD=NEW", "Replace a QPN of this host, or of every host",
                  [&](const std::string& text) { mappings.qpns.push_back(parse_number_mapping(text)); }),
         add_edit(command, "--map-psn", "[ADDRESS/]OLD=NEW",
                  "Add NEW - OLD to the PSNs of this requester, or of every requester",
                  [&](const std::string& text) { mappings.psns.push_back(parse_number_mapping(text)); }),
         command.add_flag("--anonymise,--anonymize", mappings.anonymises,
                          "Prepare for publishing: replace addresses, remove payloads and non-RDMA traffic"),
         command.add_flag("--keep-payloads", mappings.keeps_payloads, "With --anonymise: keep the applications' data"),
         command.add_flag("--blank-payloads", mappings.blanks_payloads,
                          "Fill payloads and private data with zeros, but keep the addresses"),
         command.add_flag("--repair-icrc", mappings.repairs_checksums,
                          "Correct wrong ICRCs, VCRCs and IPv4 checksums")});
    command.get_option("--keep-payloads")->needs("--anonymise")->excludes("--blank-payloads");
    add_faults(command, edits.faults);
}

}  // namespace rdmascope::cli
