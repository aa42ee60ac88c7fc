#include "plugin/capture_state.hpp"

#include <utility>

namespace rdmascope::plugin {

const FrameReport* CaptureState::visit(Frame frame, bool is_first_visit) {
    report_.about_earlier_frames.clear();
    const FrameNumber shown_number = frame.number;
    if (is_first_visit) {
        frame.number = std::max<FrameNumber>(shown_number, records_.size());
        records_.resize(frame.number + 1);
        numbers_.resize(shown_number + 1);
        numbers_[shown_number] = frame.number;
        is_finished_ = false;
        analyser_.add(frame);
    }
    const auto packet = decode(frame);
    if (!packet || shown_number >= numbers_.size()) return nullptr;
    report_.packet = *packet;
    report_.opcode_name = to_string(packet->opcode.code);
    fill_report(numbers_[shown_number]);
    return &report_;
}

void CaptureState::finish() {
    if (!std::exchange(is_finished_, true)) analyser_.finish();
}

void CaptureState::fill_report(FrameNumber number) {
    const Record& record = records_[number];
    report_.connection = connection_of(records_[record.copy_of != 0 ? record.copy_of : number].owner);
    report_.answered_in = record.answered_in;
    report_.answers = record.answers;
    report_.copy_of = record.copy_of;
    report_.findings.clear();
    if (const auto found = findings_.find(number); found != findings_.end()) {
        for (const Finding& finding : found->second) report_.findings.push_back({finding, message_of(finding)});
    }
}

std::optional<ConnectionId> CaptureState::connection_of(const Owner& owner) const {
    const auto found = owner.flow ? connections_.find(*owner.flow) : connections_.end();
    return found != connections_.end() ? found->second : owner.connection;
}

void CaptureState::packet(const PacketEvent& event) {
    Record& record = records_[event.observed.frame];
    record.owner = event.owner;
    record.copy_of = event.copy_of;
    // Fixed now if it is known, so that what a frame has shown never changes.
    if (const auto connection = connection_of(event.owner)) record.owner = {.connection = connection};
}

void CaptureState::joined(FlowId flow, ConnectionId connection) {
    connections_[flow] = connection;
}

void CaptureState::answered(FrameNumber request, FrameNumber answer) {
    records_[request].answered_in = answer;
    records_[answer].answers = request;
}

void CaptureState::suspected(const Finding& finding) {
    findings_[finding.frame].push_back(finding);
    if (finding.frame + 1 != records_.size()) report_.about_earlier_frames.push_back({finding, message_of(finding)});
}

void CaptureState::found(const Finding& finding) {
    for (Finding& stored : findings_[finding.frame]) {
        if (stored.serial == finding.serial) stored = finding;
    }
}

}  // namespace rdmascope::plugin
