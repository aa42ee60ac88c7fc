#include "engine/timeline/dialogue.hpp"

namespace rdmascope {

Dialogue::Dialogue(const Timeline& timeline, ConnectionId id)
    : timeline_{timeline},
      summary_{timeline.connections.at(raw(id))},
      frames_{timeline.frames_of(id)},
      psns_(frames_.size()) {
    struct Sequence {
        std::optional<std::int64_t> latest;
        std::optional<std::int64_t> sent_end;
        std::optional<std::int64_t> next_response;  ///< within a READ
    };
    std::array<Sequence, 2> sequences;
    for (std::size_t index = 0; index < size(); ++index) {
        const Record& record = (*this)[index];
        const bool is_request =
            record.has_bth && !record.is_cm() && !record.is_notice() && !record.opcode().is_response();
        requests_.at(record.sender()) += is_request ? 1 : 0;
        if (!record.has_bth || !record.opcode().is_connected()) continue;

        Sequence& sequence = sequences.at(record.requester());
        if (!sequence.latest) first_psns_.at(record.requester()) = record.psn();
        const std::int64_t latest = sequence.latest.value_or(0);
        const std::int64_t psn = std::clamp<std::int64_t>(
            latest + (record.psn() - on_the_wire(record.requester(), latest)), INT32_MIN, INT32_MAX);
        psns_[index] = static_cast<std::int32_t>(psn);
        sequence.latest = psn;
        if (record.opcode().operation == Operation::read_response) {
            if (sequence.next_response && psn > *sequence.next_response)
                gaps_.emplace_back(index, psn - *sequence.next_response);
            sequence.next_response = record.opcode().ends_message() ? std::nullopt : std::optional{psn + 1};
        }
        if (!is_request) continue;
        if (sequence.sent_end && psn > *sequence.sent_end) gaps_.emplace_back(index, psn - *sequence.sent_end);
        sequence.sent_end = std::max(sequence.sent_end.value_or(psn), end_psn(index));
    }
    const bool is_told = summary_.verdict != Verdict::healthy && has_requests_of(summary_.requester);
    const std::size_t busier = requests_[1] > requests_[0] ? 1 : 0;
    main_requester_ = is_told ? summary_.requester : busier;
}

std::optional<std::size_t> Dialogue::index_of(FrameNumber frame) const {
    const auto found = std::ranges::lower_bound(frames_, frame);
    return found != frames_.end() && *found == frame ? std::optional<std::size_t>{found - frames_.begin()}
                                                     : std::nullopt;
}

std::int64_t Dialogue::end_psn(std::size_t index) const {
    const Record& record = (*this)[index];
    // Without the path MTU, the largest claims no PSN that the READ may lack.
    const bool is_read = record.opcode().operation == Operation::read;
    return psn(index) + (is_read ? packets_in(record.length, summary_.path_mtu.value_or(PathMtu::mtu4096)) : 1);
}

std::int64_t Dialogue::gap_before(std::size_t index) const {
    const auto found =
        std::ranges::lower_bound(gaps_, index, {}, [](const auto& gap) { return std::size_t{gap.first}; });
    return found != gaps_.end() && found->first == index ? found->second : 0;
}

}  // namespace rdmascope
