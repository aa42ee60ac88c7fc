#include <fmt/format.h>

#include <random>

#include "cli/common/live.hpp"
#include "cli/common/outputs.hpp"
#include "cli/serve/serve.hpp"
#include "engine/base/errors.hpp"
#include "engine/base/number_format.hpp"
#include "engine/report/json.hpp"
#include "engine/report/terminal.hpp"
#include "replay/target/open_target.hpp"

namespace rdmascope::cli {
namespace {

using namespace replay;

/// The max number of frames to exchange before timers and the log are served.
constexpr int burst = 64;

/// Neither a replay's nor a guest's. It is fixed, since a design without ARP has to know it.
constexpr Mac serving_mac{0x02, 0, 0, 0, 0, 0x03};

constexpr Duration stall_worth_logging = std::chrono::seconds{1};

struct SendTotals {
    std::uint64_t sent = 0;
    std::uint64_t unsent = 0;
};

void check_options(const ServeOptions& options) {
    const FixedQps& fixed = options.fixed;
    if (fixed.service != Service::ud && fixed.qpns.size() != fixed.peer_qpns.size())
        throw InputError{"each --qpn needs a --peer-qpn, the QP that its ACKs and responses are sent to"};
    std::set<Qpn> seen;
    for (const Qpn qpn : fixed.qpns) {
        if (is_reserved(qpn) || !seen.insert(qpn).second)
            throw InputError{fmt::format("--qpn {:#x} is reserved, or given twice", raw(qpn))};
    }
    if (options.region.address + options.region.length < options.region.address)
        throw InputError{"--region-address plus --region-size does not fit in 64 bits"};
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
                   to_string(options.host.mac), arguments_.target.to.text, options.sinks ? "not echoed" : "echoed");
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
            print({{"event", std::array{"connection", "message", "refusal", "link"}.at(raw(entry.kind))},
                   {"time", seconds_since_epoch(entry.time)},
                   {"qpn", or_null(entry.qpn, raw<Qpn>)},
                   {"message", entry.text}});
            return;
        }
        fmt::print("{:10.6f}  {:<11}  {}{}\n", seconds_in(entry.time - start_),
                   entry.qpn ? fmt::format("QP {:#x}", raw(*entry.qpn)) : "",
                   entry.kind == LogEntry::Kind::refusal ? paint("refused ", Colour::red) : "", entry.text);
    }

    void end(const ServeTotals& totals, const SendTotals& sending) const {
        if (is_json()) {
            print({{"event", "summary"},
                   {"received", totals.received},
                   {"sent", sending.sent},
                   {"unsent", sending.unsent},
                   {"refused", totals.refused},
                   {"connections", totals.connections},
                   {"messages", totals.messages}});
            return;
        }
        fmt::print("\n{}, {}; {} received, {} sent, {} refused{}\n", counted(totals.connections, "connection"),
                   counted(totals.messages, "message"), counted(totals.received, "packet"), sending.sent,
                   totals.refused, sending.unsent > 0 ? fmt::format("; {} could not be sent", sending.unsent) : "");
    }

private:
    static void print(const Json& line) { fmt::print("{}\n", line.dump()); }
    bool is_json() const { return arguments_.format == Format::json; }

    const ServeArguments& arguments_;
    Time start_ = clock_now();
};

/// Carries frames between the server and the link, and logs what is wrong with the link.
class Exchange {
public:
    Exchange(Server& server, EthernetPort& port, const Log& log, std::optional<Time> end)
        : server_{server}, port_{port}, log_{log}, end_{end} {}

    bool is_over() const { return end_ && clock_now() >= *end_; }
    const SendTotals& totals() const { return totals_; }

    /// Returns whether there may be more to do at once.
    bool run_burst() {
        if (const auto deadline = server_.next_deadline(); deadline && *deadline <= clock_now())
            server_.on_timer(clock_now());
        for (int count = 0; count < burst && !is_over(); ++count) {
            const auto out = server_.poll_transmit(clock_now());
            if (out) send(*out);
            const auto in = port_.receive();
            if (in) server_.on_frame(clock_now(), *in);
            if (!in && !out) return port_.has_backlog();
        }
        return true;
    }

    void print_log() {
        while (const auto entry = server_.poll_log()) log_.add(*entry);
        finish_output();
    }

    void report(std::string text) {
        print_log();
        log_.add({.kind = LogEntry::Kind::link, .time = clock_now(), .text = std::move(text)});
        finish_output();
    }

private:
    /// A peer that has stopped reading is waited for. A peer that has gone is not, since the frame is of no use to the
    /// next.
    void send(Bytes frame) {
        ++totals_.unsent;  // until we know better, since a signal may end the wait
        do {
            note(port_.offer(frame));
        } while (state_ == Link::Sending::full && !is_over());
        if (state_ != Link::Sending::sent) return;
        --totals_.unsent;
        ++totals_.sent;
    }

    void note(Link::Sending state) {
        if (std::exchange(state_, state) == state) return;
        switch (state) {
            case Link::Sending::full: return report("the other end of the link has stopped reading; waiting for it");
            case Link::Sending::nobody_there:
                return report("nobody is at the other end of the link, so packets are not sent");
            case Link::Sending::sent: return report("the other end of the link is reading again");
        }
    }

    Server& server_;
    EthernetPort& port_;
    const Log& log_;
    std::optional<Time> end_;
    Link::Sending state_ = Link::Sending::sent;  ///< of the latest frame
    SendTotals totals_;
};

}  // namespace

Exit serve(const ServeArguments& arguments) {
    ServeOptions options = arguments.options;
    check_options(options);
    const TargetSpec spec{arguments.target};
    if (spec.addresses().size() > 1) throw InputError{"give only one --address"};
    const auto [ours, peer] = spec.address_and_peer();

    check_outputs({arguments.record});
    catch_interrupts();
    const auto target = open_target(spec);
    Link& link = target->live()->link_for(ours);
    options.host = {ours, link.own_mac().value_or(arguments.target.macs.ours.value_or(serving_mac))};
    Recording recording{arguments.record, Remains::whole_frames};
    EthernetPort port{link, options.host, peer, recording.tap(), stall_worth_logging};
    Server server{options, std::random_device{}()};
    const Log log{arguments};
    log.begin(options);
    const auto end = end_after(arguments.duration);
    Exchange exchange{server, port, log, end};
    try {
        for (bool watches_mac = !link.own_mac(); !exchange.is_over();) {
            const bool is_busy = exchange.run_burst();
            if (port.has_heard_own_mac() && std::exchange(watches_mac, false))
                exchange.report(describe_mac_collision(options.host.mac));
            exchange.print_log();
            wait_for({readable(port.descriptor())}, is_busy ? Time{} : earliest(end, server.next_deadline()));
        }
    } catch (const Interrupted&) {
        // That is how a server is meant to end.
        exchange.print_log();
    }
    log.end(server.totals(), exchange.totals());
    recording.finish();
    return Exit::clean;
}

}  // namespace rdmascope::cli
