#include "engine/analysis/fabric/host_tracker.hpp"

#include <utility>

namespace rdmascope {
namespace {

using namespace std::chrono_literals;

/// A run is long enough for timestamps in whole microseconds.
constexpr std::uint32_t min_run_packets = 8;
constexpr Duration min_run_time = 4us;
constexpr std::uint64_t min_runs = 3;
constexpr std::uint64_t max_short_runs = 32;
constexpr double bytes_of_a_timed_run = 1e6;

/// The Ethernet header, the FCS, the preamble and the gap between frames.
constexpr std::size_t link_overhead = 38;

constexpr Duration min_idle_time = 5us;

/// How long a sender may take to regain its rate after a CNP.
constexpr Duration rate_recovery = 50ms;

bool is_throttled(const Flow& flow, Time now) {
    const std::optional<Time>& latest = flow.traffic.congestion->latest_slowdown;
    return latest && now - *latest < rate_recovery;
}

/// The payload of a READ travels in the opposite flow.
[[gnu::cold, gnu::noinline]] void note_retry(Flow& requester, const Observed& on) {
    Flow* carrier = on.packet.opcode.operation == Operation::read ? requester.peer : &requester;
    if (carrier == nullptr) return;
    CongestionSigns& signs = carrier->traffic.congestion.edit();
    if (signs.retries.count == 0) signs.packets_before_retry = carrier->traffic.packets;
    signs.retries.add({1, {on.frame, requester.traffic.previous}, on.time});
    signs.latest_slowdown = on.time;
}

/// With finer timestamps, a host's first runs are shorter, so that a small capture of a fast link has enough of them.
bool is_run_complete(const Host& host, Time now) {
    if (host.run.time >= min_run_time) return true;
    return host.free_rates.runs() + host.hindered_rates.runs() < max_short_runs && now % 1us != Duration{};
}

[[gnu::noinline]] void end_run(Host& host) {
    (std::exchange(host.is_run_hindered, false) ? host.hindered_rates : host.free_rates).add(host.run);
    host.run = {};
    host.run_packets = 0;
}

}  // namespace

void BurstRates::add(const Pace& run) {
    constexpr double longest = 1e6;  // seconds
    const double seconds = seconds_in(run.time) * bytes_of_a_timed_run / static_cast<double>(run.bytes);
    times_.add(std::chrono::duration_cast<Duration>(std::chrono::duration<double>{std::min(seconds, longest)}));
}

double BurstRates::reached_by(double share) const {
    return runs() > 0 ? bytes_of_a_timed_run * 8 / seconds_in(std::max(times_.percentile(share), 1ns)) : 0;
}

std::optional<double> Host::burst_rate() const {
    std::optional<double> fastest;
    for (const BurstRates* rates : {&free_rates, &hindered_rates}) {
        if (rates->runs() >= min_runs) fastest = std::max(fastest.value_or(0), rates->reached_by(0.5));
    }
    return fastest;
}

bool HostTracker::follow(Flow& flow, const Observed& on, bool may_be_paused) {
    if (on.packet.opcode.service == Service::cnp) [[unlikely]] {
        follow_cnp(flow, on);
        return true;
    }
    if (flow.recovery().latest_retry() == on.frame) note_retry(flow, on);
    if (on.packet.payload_length() == 0 || !on.packet.opcode.is_connected()) return true;

    Traffic& traffic = flow.traffic;
    if (traffic.sender == HostId{}) [[unlikely]] {
        traffic.receiver = identify(flow.key.destination);
        if (traffic.receiver != HostId{}) traffic.sender = identify(flow.key.source);
        if (traffic.sender == HostId{}) return false;
        traffic.latest_psn = on.packet.psn;
    }
    follow_payload(flow, on, may_be_paused);
    return true;
}

/// A packet that continues a message proves that its host had data to send since the host's previous packet. Its PSN
/// must be the next one, because otherwise the message may have begun later, or may be a retransmission.
void HostTracker::follow_payload(Flow& flow, const Observed& on, bool may_be_paused) {
    const Packet& packet = on.packet;
    Traffic& traffic = flow.traffic;
    Host& sender = hosts_[raw(traffic.sender)];
    Host& receiver = hosts_[raw(traffic.receiver)];

    if (!packet.opcode.starts_message() && packet.psn == traffic.latest_psn + 1 && on.time >= sender.latest_sent) {
        const std::uint64_t bytes = packet.end - packet.network_at + link_overhead;
        const bool is_interleaved = receiver.latest_sender != traffic.sender;
        receiver.interleaved += is_interleaved ? 1U : 0U;
        traffic.pace.add({bytes, on.time - traffic.latest_payload});
        sender.run.add({bytes, on.time - sender.latest_sent});
        sender.is_run_hindered |= is_interleaved || may_be_paused || is_throttled(flow, on.time);
        if (++sender.run_packets >= min_run_packets && is_run_complete(sender, on.time)) end_run(sender);
    } else if (!packet.opcode.ends_message() && sender.latest_sent != Time{}) {
        const Duration idle = on.time - std::max(sender.latest_sent, sender.latest_received);
        if (idle >= min_idle_time) sender.idle_times.add(idle);
    }
    traffic.latest_psn = packet.psn;
    traffic.ecn_bits |= ecn_of(packet.traffic_class);
    traffic.latest_payload = sender.latest_sent = receiver.latest_received = on.time;
    receiver.latest_sender = traffic.sender;
}

[[gnu::noinline]] void HostTracker::follow_cnp(Flow& flow, const Observed& on) {
    hosts_[raw(identify(flow.key.source))].sends_cnps = true;
    if (flow.peer != nullptr) flow.peer->traffic.note_congestion(on.time);
}

[[gnu::noinline]] HostId HostTracker::identify(const Address& address) {
    if (const auto found = ids_.find(address); found != ids_.end()) return found->second;
    if (ids_.size() == limits::hosts.max) return HostId{};
    hosts_.push_back({.address = address});
    return ids_[address] = static_cast<HostId>(hosts_.size() - 1);
}

const Host* HostTracker::find(const Address& address) const {
    const auto found = ids_.find(address);
    return found != ids_.end() ? &(*this)[found->second] : nullptr;
}

}  // namespace rdmascope
