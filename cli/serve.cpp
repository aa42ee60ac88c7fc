#include <fmt/format.h>

#include <random>

#include "cli/json.hpp"
#include "cli/live.hpp"
#include "cli/outputs.hpp"
#include "cli/serve.hpp"
#include "cli/terminal.hpp"
#include "engine/analysis/figures.hpp"
#include "replay/live/station.hpp"

namespace rdmascope::cli {
namespace {

using namespace replay;

/// Frames that go one way before the other has a turn.
constexpr int burst = 64;

/// Neither a replay's nor a guest's, so that it can meet both.
constexpr Mac serving_mac{0x02, 0, 0, 0, 0, 0x03};

void check_options(const ServeOptions& options) {
    const FixedQps& fixed = options.fixed;
    if (fixed.service != Service::ud && fixed.qpns.size() != fixed.peer_qpns.size())
        throw std::runtime_error{"each --qpn needs a --peer-qpn, to which its answers go"};
    std::set<Qpn> seen;
    for (const Qpn qpn : fixed.qpns) {
        if (is_reserved(qpn) || !seen.insert(qpn).second)
            throw std::runtime_error{fmt::format("--qpn {:#x} is reserved, or given twice", raw(qpn))};
    }
    if (options.region.address + options.region.length < options.region.address)
        throw std::runtime_error{"the region reaches beyond the last address"};
}

class Log {
public:
    explicit Log(const ServeArguments& arguments) : arguments_{arguments} {}

    void begin(const ServeOptions& options) const {
        const MemoryRange& region = options.region;
        const FixedQps& fixed = options.fixed;
        if (is_json()) {
            print({{"schema", json_schema},
                   {"event", "ready"},
                   {"address", to_string(options.host.address)},
                   {"mac", to_string(options.host.mac)},
                   {"region", {{"address", region.address}, {"rkey", raw(region.key)}, {"length", region.length}}}});
            return;
        }
        fmt::print("Serving as {} ({}) on {}. Messages are {}.\n", to_string(options.host.address),
                   to_string(options.host.mac), arguments_.link, options.sinks ? "sunk" : "echoed");
        fmt::print("  CM      {}\n", options.port ? fmt::format("port {}", *options.port) : "every port and service");
        fmt::print("  region  {} bytes at {:#x}, R_Key {:#x}\n", region.length, region.address, raw(region.key));
        for (std::size_t at = 0; at < fixed.qpns.size(); ++at) {
            fmt::print(
                "  {} QP   {:#x}, {}\n", to_string(fixed.service), raw(fixed.qpns[at]),
                fixed.service == Service::ud
                    ? fmt::format("Q_Key {:#x}", raw(fixed.qkey))
                    : fmt::format("to QP {:#x}; expects PSN {}, sends from {}, path MTU {}", raw(fixed.peer_qpns[at]),
                                  fixed.receive_psn.value(), fixed.send_psn.value(), bytes_in(fixed.mtu)));
        }
    }

    void add(const LogEntry& entry) const {
        if (entry.kind == LogEntry::Kind::message && !arguments_.all) return;
        if (is_json()) {
            print({{"event", std::array{"connection", "message", "refusal"}.at(raw(entry.kind))},
                   {"time", seconds_since_epoch(entry.time)},
                   {"qpn", or_null(entry.qpn, raw<Qpn>)},
                   {"message", entry.text}});
            return;
        }
        fmt::print("{:10.6f}  {:<11}  {}{}\n", seconds_in(entry.time - start_),
                   entry.qpn ? fmt::format("QP {:#x}", raw(*entry.qpn)) : "",
                   entry.kind == LogEntry::Kind::refusal ? paint("refused ", Colour::red) : "", entry.text);
    }

    void end(const ServeTotals& totals) const {
        if (is_json()) {
            print({{"event", "summary"},
                   {"received", totals.received},
                   {"sent", totals.sent},
                   {"refused", totals.refused},
                   {"connections", totals.connections},
                   {"messages", totals.messages}});
            return;
        }
        fmt::print("\n{}, {}; {} received, {} sent, {} refused\n", counted(totals.connections, "connection"),
                   counted(totals.messages, "message"), counted(totals.received, "packet"), totals.sent,
                   totals.refused);
    }

private:
    static void print(const Json& line) { fmt::print("{}\n", line.dump()); }
    bool is_json() const { return arguments_.format == Format::json; }

    const ServeArguments& arguments_;
    Time start_ = clock_now();
};

/// Returns whether there may be more to do at once. A frame that the link does not take is lost, as on a wire.
bool exchange_frames(Server& server, Station& station) {
    if (const auto deadline = server.next_deadline(); deadline && *deadline <= clock_now())
        server.on_timer(clock_now());
    for (int count = 0; count < burst; ++count) {
        const auto out = server.poll_transmit(clock_now());
        if (out) station.send(*out);
        const auto in = station.receive();
        if (in) server.on_frame(clock_now(), *in);
        if (!in && !out) return false;
    }
    return true;
}

}  // namespace

Exit serve(const ServeArguments& arguments) {
    ServeOptions options = arguments.options;
    check_options(options);
    const Gid ours = host_address("--address", arguments.address.value_or(Address{}));
    const auto peer = arguments.peer ? std::optional{host_address("--peer", *arguments.peer)} : std::nullopt;
    if (peer) check_pair(ours, *peer);
    const LinkName name = link_to_serve_on(arguments.link, peer.has_value());
    if (name.is_interface() && arguments.mac)
        throw std::runtime_error{"--mac is for a socket: an interface has its own"};

    check_outputs({arguments.record});
    catch_interrupts();
    const auto link = open_link(name, ours);
    options.host = {ours, arguments.mac.value_or(link->own_mac().value_or(serving_mac))};
    Recording recording{arguments.record, Remains::whole_frames};
    Station station{*link, options.host, peer, recording.tap()};
    Server server{options, std::random_device{}()};
    const Log log{arguments};
    log.begin(options);
    try {
        for (const auto end = end_after(arguments.duration); !end || clock_now() < *end;) {
            const bool is_busy = exchange_frames(server, station);
            while (const auto entry = server.poll_log()) log.add(*entry);
            finish_output();
            wait_for({readable(station.descriptor())}, is_busy ? Time{} : earliest(end, server.next_deadline()));
        }
    } catch (const Interrupted&) {
        // That is how a server is meant to end.
        while (const auto entry = server.poll_log()) log.add(*entry);
    }
    log.end(server.totals());
    recording.finish();
    return Exit::clean;
}

}  // namespace rdmascope::cli
