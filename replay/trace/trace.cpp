#include "replay/trace/trace.hpp"

#include <fmt/format.h>

#include "engine/analysis/rules/cm_rules.hpp"
#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/analysis/rules/envelope_rules.hpp"
#include "engine/analysis/rules/recovery_rules.hpp"
#include "engine/analysis/rules/response_rules.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::size_t suggested_pairs = 8;

/// Assumed of a peer that is alive but has answered nothing yet. Soft-RoCE under emulation takes this long.
constexpr Duration slow_answer = std::chrono::milliseconds{10};

/// These rules are about how a connection fared. The packet that they name is sound.
bool is_about_the_connection(const Rule* rule) {
    const std::array sound{&rules::cm_rejected,     &rules::fatal_nak,        &rules::request_unanswered,
                           &rules::response_opcode, &rules::read_length,      &rules::duplicate_differs,
                           &rules::atomic_repeated, &rules::retries_exhausted};
    return std::ranges::find(sound, rule) != sound.end();
}

}  // namespace

void keep_connections(Trace& trace, std::span<const ConnectionId> wanted) {
    for (const ConnectionId id : wanted) {
        if (raw(id) >= trace.connections.size())
            throw std::runtime_error{
                fmt::format("the capture has no connection {}; 'rdmascope check' lists them", raw(id))};
        const auto& [one, other] = trace.connections[raw(id)].ends;
        if (std::minmax(one.address, other.address) != std::minmax(trace.ours, trace.peer))
            throw std::runtime_error{fmt::format("connection {} is between other hosts; add --as {} --with {}", raw(id),
                                                 to_string(one.address), to_string(other.address))};
    }
    std::erase_if(trace.packets, [&](const TracePacket& packet) {
        return std::ranges::find(wanted, packet.owner.connection) == wanted.end();
    });
    trace.other_packets = 0;
}

void TraceRecorder::choose_hosts(const Packet& packet) {
    if (!ours_ && !peer_) ours_ = packet.source;
    const auto other_than = [&](const Address& known) -> std::optional<Address> {
        if (known == packet.source) return packet.destination;
        return known == packet.destination ? std::optional{packet.source} : std::nullopt;
    };
    if (ours_ && !peer_) peer_ = other_than(*ours_);
    if (peer_ && !ours_) ours_ = other_than(*peer_);
}

void TraceRecorder::packet(const PacketEvent& event) {
    const Packet& packet = event.observed.packet;
    trace_.end = std::max(trace_.end, event.observed.time);
    if (event.copy_of != 0) {
        if (TracePacket* original = find(event.copy_of)) ++original->copies;
        return;
    }
    choose_hosts(packet);
    const bool is_ours = packet.source == ours_ && packet.destination == peer_;
    if (!is_ours && (packet.source != peer_ || packet.destination != ours_)) {
        ++trace_.other_packets;
        if (other_hosts_.size() < suggested_pairs) other_hosts_.insert(std::minmax(packet.source, packet.destination));
        return;
    }

    // Checksums count as the capture's doing until a finding says that the receiver saw them too.
    EnvelopeFaults faults = packet.faults;
    faults.icrc = 0;
    faults.vcrc = 0;
    faults.ipv4_checksum = 0;
    trace_.packets.push_back(
        {.frame = event.observed.frame,
         .time = event.observed.time,
         .is_ours = is_ours,
         .body = bodies_.keep(packet.transport(), packet.transport_length()),
         .captured = packet.transport().size(),
         .faults = faults,
         .traffic_class = packet.traffic_class,
         .source_port = packet.is_roce_v2() && !faults.ports_swapped ? packet.source_port : std::uint16_t{0},
         .owner = event.owner});
}

void TraceRecorder::found(const Finding& finding) {
    trace_.loses_packets |= finding.rule == &rules::capture_loss;
    if (finding.severity == Severity::error && !is_about_the_connection(finding.rule)) findings_.push_back(finding);
}

void TraceRecorder::apply(const Finding& finding) {
    TracePacket* packet = find(finding.frame);
    if (packet == nullptr) return;
    if (!finding.rule->follows_evidence) {
        packet->is_malformed = true;
    } else if (finding.rule == &rules::ipv4_checksum) {
        packet->faults.ipv4_checksum = 1;
    } else {
        packet->faults.icrc = 1;
    }
}

TracePacket* TraceRecorder::find(FrameNumber frame) {
    auto& packets = trace_.packets;
    if (packets.empty() || frame < packets.front().frame || frame > packets.back().frame) return nullptr;
    // No two have one frame, which leaves nothing to search if none was left out.
    const auto within = [&](FrameNumber distance) {
        return static_cast<std::ptrdiff_t>(std::min<std::size_t>(distance + 1, packets.size()));
    };
    const auto found = std::ranges::lower_bound(packets.end() - within(packets.back().frame - frame),
                                                packets.begin() + within(frame - packets.front().frame), frame, {},
                                                &TracePacket::frame);
    return found->frame == frame ? &*found : nullptr;
}

Trace TraceRecorder::take(const Analyser& analyser) && {
    if (trace_.packets.empty() || !ours_ || !peer_) {
        std::vector<std::string> pairs;
        pairs.reserve(other_hosts_.size());
        for (const auto& [one, other] : other_hosts_) pairs.push_back(to_string(one) + " and " + to_string(other));
        const std::string asked = ours_ && peer_
                                      ? fmt::format("between {} and {}", to_string(*ours_), to_string(*peer_))
                                      : "from or to " + to_string(ours_.value_or(peer_.value_or(Address{})));
        throw std::runtime_error{
            fmt::format("the capture has no RDMA packets {}. It has some between {}", asked, fmt::join(pairs, "; "))};
    }
    trace_.ours = *ours_;
    trace_.peer = *peer_;
    trace_.connections = analyser.connections();
    for (const Finding& finding : findings_) apply(finding);
    for (TracePacket& packet : trace_.packets) {
        if (packet.owner.connection || !packet.owner.flow) continue;
        const auto joined = connections_.find(*packet.owner.flow);
        if (joined != connections_.end()) packet.owner.connection = joined->second;
    }
    for (const auto& [request_frame, answer_frame] : answers_) {
        const TracePacket* request = find(request_frame);
        const TracePacket* answer = find(answer_frame);
        if (request == nullptr || answer == nullptr || !request->is_ours || !request->body.opcode().is_reliable())
            continue;
        trace_.slowest_answer = std::max(trace_.slowest_answer.value_or(Duration{}), answer->time - request->time);
    }
    const bool peer_was_heard = !std::ranges::all_of(trace_.packets, &TracePacket::is_ours);
    if (peer_was_heard && !trace_.slowest_answer) trace_.slowest_answer = slow_answer;
    return std::move(trace_);
}

}  // namespace rdmascope::replay
