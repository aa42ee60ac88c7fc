#include "engine/timeline/recorder.hpp"

#include <numeric>

#include "engine/analysis/figures.hpp"
#include "engine/analysis/rules/cm_rules.hpp"
#include "engine/analysis/rules/recovery_rules.hpp"

namespace rdmascope {
namespace {

/// A NAK or a reject is bad news in a sound packet.
bool blames_its_packet(const Finding& finding) {
    const std::array news{&rules::sequence_nak, &rules::rnr_nak, &rules::fatal_nak, &rules::retries_exhausted,
                          &rules::cm_rejected};
    return finding.place.size > 0 && finding.severity != Severity::note && !finding.cause &&
           std::ranges::find(news, finding.rule) == news.end();
}

void note_headers(Record& record, const Packet& packet) {
    record.has_bth = packet.has_bth;
    record.code = packet.opcode.code;
    record.wire_psn = packet.psn.value() & (Psn::modulus - 1);
    record.has_congestion_mark =
        is_congestion_mark(packet.traffic_class) || (packet.is_infiniband() && packet.get(Bth::fecn) == true);
    record.length =
        packet.opcode.operation == Operation::read ? packet.get(Reth::length).value_or(0) : packet.payload_length();
    if (const auto aeth = packet.header<Aeth>()) {
        record.has_aeth = true;
        record.detail = static_cast<std::uint32_t>(load_be(aeth->bytes()));
    } else if (const auto mad = packet.is_mad() ? View<MadHeader>::at(packet.payload()) : std::nullopt) {
        record.is_mad = true;
        record.detail = std::uint32_t{raw((*mad)[MadHeader::management_class])} << 24 |
                        std::uint32_t{raw((*mad)[MadHeader::method])} << 16 | (*mad)[MadHeader::attribute];
        const auto message = CmMessage::in(packet.payload());
        if (const auto reason = message ? message->get(CmRej::reason) : std::nullopt) record.length = raw(*reason);
    }
}

}  // namespace

void TimelineRecorder::add(const Frame& frame, const std::optional<Packet>& decoded) {
    add_record(frame, decoded.has_value());
    analyser_.add(frame, decoded);
}

void TimelineRecorder::add(const InspectedFrames& inspected) {
    for (std::size_t index = 0; const Frame& frame : inspected.frames())
        add_record(frame, inspected.entries()[index++].packet.has_value());
    analyser_.add(inspected);
}

void TimelineRecorder::add_record(const Frame& frame, bool is_rdma) {
    constexpr std::int64_t last_offset = (std::int64_t{1} << 47) - 1;
    if (frame.number > INT32_MAX) throw std::length_error{"the capture has over 2^31 frames"};
    Record& record =
        timeline_.records.emplace_back(Record{.time = frame.time, .file_offset = frame.file_offset & last_offset});
    if (is_rdma || !decode_pause(frame)) return;
    record.kind = Record::Kind::pause;
    timeline_.pauses.push_back(static_cast<std::uint32_t>(frame.number));
}

void TimelineRecorder::packet(const PacketEvent& event) {
    const Packet& packet = event.observed.packet;
    Record& record = at(event.observed.frame);
    note_headers(record, packet);
    record.kind = event.copy_of != 0 ? Record::Kind::mirror_copy : Record::Kind::packet;
    record.is_resend = event.resends.has_value();
    if (event.copy_of != 0) {
        const Record& original = at(event.copy_of);
        record.owner = original.owner;
        record.owner_is_flow = original.owner_is_flow;
        record.is_from_initiator = original.is_from_initiator;
    } else if (event.owner.flow) {
        record.owner = raw(*event.owner.flow);
        record.owner_is_flow = true;
    } else if (event.owner.connection) {
        record.owner = raw(*event.owner.connection);
        record.is_from_initiator = packet.source == analyser_.table().connections()[record.owner].addresses[0];
    }
}

void TimelineRecorder::answered(FrameNumber request, FrameNumber answer) {
    at(request).answered_in = static_cast<std::uint32_t>(answer);
}

void TimelineRecorder::completed(FrameNumber request, FrameNumber /*answer*/, Duration latency) {
    at(request).latency = static_cast<float>(seconds_in(latency));
}

void TimelineRecorder::found(const Finding& finding) {
    RuleTally& tally = tallies_.try_emplace(finding.rule, RuleTally{finding.rule}).first->second;
    tally.worst = std::max(tally.worst, finding.severity);
    if (++tally.count <= Timeline::max_kept_findings) timeline_.findings.push_back(finding);
    if (!timeline_.has(finding.frame)) return;

    Record& record = at(finding.frame);
    record.alarm = std::max(Alarm{record.alarm}, alarm_for(finding.severity));
    record.is_malformed |= blames_its_packet(finding);
    record.is_lost |= finding.evidence == Evidence::dropped;
    if (!timeline_.has(finding.related)) return;
    Record& related = at(finding.related);
    related.is_lost |= finding.cause == Cause::lost_after_tap || finding.cause == Cause::damaged;
    related.is_unanswered |= finding.cause == Cause::timeout;
    if (finding.cause == Cause::answer_lost_after_tap && timeline_.has(related.answered_in))
        at(related.answered_in).is_lost = true;
}

void TimelineRecorder::resolve_flows() {
    const ConnectionTable& table = analyser_.table();
    for (Record& record : timeline_.records) {
        if (!record.owner_is_flow) continue;
        const Flow& flow = table[FlowId{record.owner}];
        record.owner_is_flow = false;
        record.owner = flow.connection ? raw(*flow.connection) : Record::nobody;
        if (!flow.connection) continue;
        // Both ends may be on one host.
        const Connection& connection = table.connections()[record.owner];
        record.is_from_initiator = connection.flows[1] != &flow && flow.key.source == connection.addresses[0];
    }
}

void TimelineRecorder::index_connections() {
    std::vector<std::size_t>& starts = timeline_.connection_starts;
    starts.resize(timeline_.connections.size() + 1);
    for (const Record& record : timeline_.records) {
        if (record.connection()) ++starts[record.owner + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    timeline_.frames_by_connection.resize(starts.back());
    std::vector<std::size_t> next = starts;
    for (std::uint32_t frame = 1; const Record& record : timeline_.records) {
        if (record.connection()) timeline_.frames_by_connection[next[record.owner]++] = frame;
        ++frame;
    }
}

void TimelineRecorder::index_findings() {
    std::ranges::stable_sort(timeline_.findings, {}, &Finding::frame);
    for (std::uint32_t index = 0; const Finding& finding : timeline_.findings)
        tallies_.at(finding.rule).kept.push_back(index++);
    for (auto& [rule, tally] : tallies_) timeline_.rules.push_back(std::move(tally));
    std::ranges::sort(timeline_.rules, {},
                      [](const RuleTally& it) { return std::pair{-raw(it.worst), it.kept.front()}; });
}

Timeline TimelineRecorder::finish() && {
    analyser_.finish();
    timeline_.totals = analyser_.totals();
    timeline_.connections = analyser_.connections();
    timeline_.transactions = analyser_.transactions();
    timeline_.remarks = analyser_.remarks();
    resolve_flows();
    index_connections();
    index_findings();
    std::ranges::stable_sort(timeline_.pauses, {}, [&](std::uint32_t frame) { return at(frame).time; });
    return std::move(timeline_);
}

}  // namespace rdmascope
