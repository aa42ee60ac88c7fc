#include "replay/planner/trace/trace_recorder.hpp"

#include "engine/analysis/packet/envelope_rules.hpp"

namespace rdmascope::replay {
namespace {

/// For a peer that is alive but has not responded to any request. Soft-RoCE under emulation takes this long.
constexpr Duration default_response_time = std::chrono::milliseconds{10};

void note_packet_error(const Finding& finding, PagedArray<PacketErrors>& by_frame) {
    // A receiver that accepted a wrong ICRC went on as if it were right, and a target would not.
    const bool was_accepted = finding.evidence == Evidence::accepted || finding.evidence == Evidence::others_accepted;
    if (finding.severity != Severity::error || finding.rule->blame != Blame::packet || was_accepted) return;
    while (by_frame.size() <= finding.frame) by_frame.add({});
    PacketErrors& errors = by_frame.edit(finding.frame);
    if (!finding.rule->follows_evidence) {
        errors.is_malformed = true;
    } else if (finding.rule == &rules::ipv4_checksum) {
        errors.has_wrong_ipv4_checksum = true;
    } else {
        errors.has_wrong_icrc = true;
    }
}

std::optional<Duration> max_response_time_in(const Trace& trace, const PacketIndex& index,
                                             const ConnectionTable& table) {
    std::optional<Duration> longest;
    for (std::uint32_t id = 0; id < table.flow_count(); ++id) {
        const FlowKey& key = table[FlowId{id}].key;
        if (trace.is_our_direction(key.source, key.destination))
            longest = std::max(longest, index.max_response_time(FlowId{id}));
    }
    const bool peer_is_alive = trace.packets.all > trace.packets.ours;
    return peer_is_alive ? longest.value_or(default_response_time) : longest;
}

}  // namespace

TraceRecorder::TraceRecorder(const HostChoice& hosts, std::optional<RereadableCapture> capture)
    : IndexBuilder{paged_index_bytes}, hosts_{hosts}, built_{PacketStore{std::move(capture)}} {}

void TraceRecorder::tcp_frame(const Innermost& innermost, const Moment& at) {
    if (!tcp_) return;
    if (const auto segment = read_tcp_segment(innermost)) tcp_->add(*segment, at.frame, at.time);
}

void TraceRecorder::packet(const PacketEvent& event) {
    IndexBuilder::packet(event);
    const auto& [packet, frame, time] = event.observed;
    trace_.end = std::max(trace_.end, time);
    if (event.copy_of != 0) return;
    const HostPair::Sender sender = hosts_.sender_of(packet);
    if (sender == HostPair::Sender::other) return;
    built_.packets.add(event.observed, sender == HostPair::Sender::we, hosts_.party());
    trace_.packets.add(frame, sender == HostPair::Sender::we, packet.transport_length(),
                       packet.transport().size() < packet.transport_length());
    if (packet.is_mad() && packet.payload().size() >= MadHeader::size && !CmMessage::in(packet.payload()))
        latest_mads_[{hosts_.party().client, header_of(packet.payload())[MadHeader::tid]}] = frame;
}

void TraceRecorder::found(const Finding& finding) {
    IndexBuilder::found(finding);
    built_.packets.found(finding);
    trace_.has_capture_drops |= finding.rule == &rules::capture_loss;
    note_packet_error(finding, built_.errors);
}

Trace TraceRecorder::take(const Analyser& analyser) && {
    trace_.hosts = hosts_.recorded();
    trace_.ours = trace_.hosts.clients.front();
    trace_.peer = trace_.hosts.peer;
    trace_.connections = analyser.connections();
    if (tcp_) {
        trace_.tcp_connections = tcp_->take();
        trace_.has_too_much_tcp = tcp_->has_overflowed();
    }

    built_.index = take_index(analyser.table());
    built_.marks = FrameMarks{built_.index, trace_.connections.size()};
    built_.errors.flush();
    for (const auto& [transaction, frame] : latest_mads_) built_.ends_of_transactions.push_back(frame);
    std::ranges::sort(built_.ends_of_transactions);
    trace_.max_response_time = max_response_time_in(trace_, built_.index, analyser.table());
    trace_.index = std::make_shared<const TraceIndex>(std::move(built_));
    return std::move(trace_);
}

}  // namespace rdmascope::replay
