#include "engine/index/timeline/recorder.hpp"

namespace rdmascope {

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
    PacketRecord& record = add_frame(frame);
    if (is_rdma || !decode_pause(frame)) return;
    record.kind = PacketRecord::Kind::pause;
    timeline_.pauses.push_back(static_cast<std::uint32_t>(frame.number));
}

void TimelineRecorder::found(const Finding& finding) {
    RuleTally& tally = tallies_.try_emplace(finding.rule, RuleTally{finding.rule}).first->second;
    tally.worst = std::max(tally.worst, finding.severity);
    if (++tally.count <= Timeline::max_kept_findings) timeline_.findings.push_back(finding);
    IndexBuilder::found(finding);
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
    static_cast<PacketIndex&>(timeline_) = take_index(analyser_.table());
    index_findings();
    std::ranges::stable_sort(timeline_.pauses, {}, [&](std::uint32_t frame) { return timeline_[frame].time; });
    return std::move(timeline_);
}

}  // namespace rdmascope
