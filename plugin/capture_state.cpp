#include "plugin/capture_state.hpp"

#include <utility>

#include "engine/analysis/rules/limit_rules.hpp"

namespace rdmascope::plugin {

const FrameReport* CaptureState::visit(Frame frame, bool is_first_visit, bool needs_fields) {
    report_.about_earlier_frames.clear();
    const FrameNumber shown_number = frame.number;
    auto packet = decode(frame);
    if (is_first_visit) {
        frame.number = std::max<FrameNumber>(shown_number, records_.size());
        while (records_.size() <= frame.number) records_.emplace_back();
        numbers_.resize(shown_number);
        numbers_.push_back(static_cast<std::uint32_t>(frame.number));
        is_finished_ = false;
        verdicts_.clear();
        analyser_.add(frame, packet);
    }
    report_.more_samples.clear();
    for (const Packet& sample : packet ? std::vector<Packet>{} : sampled_packets(frame)) {
        if (packet) {
            report_.more_samples.emplace_back(sample, name_of(sample.opcode.code));
        } else {
            packet = sample;
        }
    }
    if (!packet || shown_number >= numbers_.size()) return nullptr;
    report_.packet = *packet;
    report_.opcode_name = name_of(packet->opcode.code);
    report_.has_fields = needs_fields;
    fill_report(numbers_[shown_number]);
    return &report_;
}

const char* CaptureState::name_of(Opcode opcode) {
    std::string& name = opcode_names_.at(raw(opcode));
    if (name.empty()) name = to_string(opcode);
    return name.c_str();
}

void CaptureState::finish() {
    if (std::exchange(is_finished_, true)) return;
    analyser_.finish();
    for (const Connection& connection : analyser_.table().connections())
        verdicts_.push_back(analyser_.connection(connection.id).verdict);
}

void CaptureState::fill_report(FrameNumber number) {
    const Record& record = records_[number];
    report_.owner = records_[record.is_copy ? record.repeats : number].owner;
    report_.resends = record.is_resend ? std::optional{record.repeats} : std::nullopt;
    report_.findings.clear();
    if (const auto found = findings_.find(number); found != findings_.end()) {
        for (const Finding& finding : found->second) report_.findings.push_back({finding, message_of(finding)});
    }
    if (report_.has_fields) fill_fields(record);
}

void CaptureState::fill_fields(const Record& record) {
    const Owner& owner = report_.owner;
    const auto connection = report_.connection = connection_of(owner);
    report_.verdict =
        connection && raw(*connection) < verdicts_.size() ? std::optional{verdicts_[raw(*connection)]} : std::nullopt;
    report_.context = owner.flow ? analyser_.context_of(report_.packet, *owner.flow) : PacketContext{};
    report_.latency = record.latency != Duration::min() ? std::optional{record.latency} : std::nullopt;
    report_.answered_in = record.answered_in;
    report_.answers = record.answers;
    report_.copy_of = record.is_copy ? record.repeats : 0;
}

std::optional<ConnectionId> CaptureState::connection_of(const Owner& owner) const {
    const bool is_by_flow = owner.flow && !owner.connection && raw(*owner.flow) < connections_.size();
    return is_by_flow ? connections_[raw(*owner.flow)] : owner.connection;
}

void CaptureState::packet(const PacketEvent& event) {
    Record& record = records_[event.observed.frame];
    record.owner = event.owner;
    record.is_copy = event.copy_of != 0;
    record.is_resend = event.resends.has_value();
    record.repeats = static_cast<std::uint32_t>(event.resends.value_or(event.copy_of));
    // Fixed now if it is known, so that what a frame has shown never changes.
    record.owner.connection = connection_of(event.owner);
}

void CaptureState::joined(FlowId flow, ConnectionId connection) {
    if (raw(flow) >= connections_.size()) connections_.resize(raw(flow) + std::size_t{1});
    connections_[raw(flow)] = connection;
}

void CaptureState::answered(FrameNumber request, FrameNumber answer) {
    records_[request].answered_in = static_cast<std::uint32_t>(answer);
    records_[answer].answers = static_cast<std::uint32_t>(request);
}

void CaptureState::completed(FrameNumber request, FrameNumber answer, Duration latency) {
    records_[request].latency = records_[answer].latency = latency;
}

void CaptureState::suspected(const Finding& finding) {
    findings_[finding.frame].push_back(finding);
    if (finding.rule == &rules::limit_reached) limits_reached_.push_back({finding, message_of(finding)});
    if (finding.frame + 1 != records_.size()) report_.about_earlier_frames.push_back({finding, message_of(finding)});
}

void CaptureState::found(const Finding& finding) {
    for (Finding& stored : findings_[finding.frame]) {
        if (stored.serial == finding.serial) stored = finding;
    }
}

}  // namespace rdmascope::plugin
