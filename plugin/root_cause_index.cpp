#include "plugin/root_cause_index.hpp"

#include <set>

#include "engine/capture/text.hpp"

namespace rdmascope::plugin {

RootCauseIndex::RootCauseIndex(std::vector<RootCause> ranked) {
    for (RootCause& cause : ranked) {
        const auto place = static_cast<std::uint32_t>(causes_.size());
        for (const FrameNumber frame : cause.frames) by_frame_.emplace(frame, place);
        for (const ConnectionId id : cause.connections) by_connection_.emplace(id, place);

        // They may quote a name from the capture.
        cause.message = printable(cause.message);
        cause.check = printable(cause.check);
        std::string culprit_address = cause.culprit ? to_string(*cause.culprit) : "";
        causes_.push_back({std::move(cause), place, std::move(culprit_address)});
    }
}

std::vector<RootCauseOnFrame> RootCauseIndex::on(FrameNumber frame, std::optional<ConnectionId> connection) const {
    std::set<std::uint32_t> places;
    const auto add_places = [&](const auto& index, auto key) {
        for (auto [at, end] = index.equal_range(key); at != end; ++at) places.insert(at->second);
    };
    add_places(by_frame_, frame);
    if (connection) add_places(by_connection_, *connection);

    std::vector<RootCauseOnFrame> found;
    found.reserve(places.size());
    for (const std::uint32_t place : places) found.push_back({&causes_[place], causes_[place].has_evidence_in(frame)});
    return found;
}

}  // namespace rdmascope::plugin
