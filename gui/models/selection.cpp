#include "gui/models/selection.hpp"

#include "engine/analysis/root_cause/connection_causes.hpp"

namespace rdmascope::gui {
namespace {

FrameNumber most_telling_frame(const Timeline& timeline, ConnectionId id) {
    const auto frames = timeline.frames_of(id);
    const FrameNumber named = diagnose(timeline.connections.at(raw(id))).frame;
    if (frames.empty() || std::ranges::binary_search(frames, named)) return named;
    return *std::ranges::max_element(frames, {}, [&](std::uint32_t frame) { return Alarm{timeline[frame].alarm}; });
}

std::optional<ConnectionId> first_to_show(const Document& document) {
    const Timeline& timeline = document.timeline;
    if (timeline.root_causes.empty() || timeline.root_causes.front().connections.empty())
        return document.worst_connection();
    return std::ranges::min(timeline.root_causes.front().connections, {},
                            [&](ConnectionId id) { return rank_of(timeline.connections.at(raw(id))); });
}

}  // namespace

PacketsPtr packets_of(const DocumentPtr& document, ConnectionId id) {
    if (document->timeline.frames_of(id).empty()) return nullptr;
    const auto both = std::make_shared<std::pair<DocumentPtr, ConnectionPackets>>(
        document, ConnectionPackets{document->timeline, id});
    return {both, &both->second};
}

void Selection::open(DocumentPtr document) {
    document_ = std::move(document);
    packets_.reset();
    frame_ = 0;
    Q_EMIT document_changed();
    Q_EMIT connection_changed();
    if (const auto first = first_to_show(*document_)) select_connection(*first);
    if (frame_ == 0) select_frame(std::max<FrameNumber>(document_->timeline.next_finding(0, true), 1));
}

void Selection::select_connection(ConnectionId id) {
    if (!packets_ || packets_->summary().id != id) select(id, most_telling_frame(document_->timeline, id));
}

void Selection::select_frame(FrameNumber frame) {
    if (document_ && frame != frame_ && document_->timeline.has(frame))
        select(document_->timeline[frame].connection(), frame);
}

void Selection::select(std::optional<ConnectionId> id, FrameNumber frame) {
    if (!document_->timeline.has(frame)) return;
    frame_ = frame;
    if (id != (packets_ ? std::optional{packets_->summary().id} : std::nullopt)) {
        packets_ = id ? packets_of(document_, *id) : nullptr;
        Q_EMIT connection_changed();
    }
    Q_EMIT frame_changed();
}

bool Selection::step_to_finding(bool forward) {
    const FrameNumber next = document_ ? document_->timeline.next_finding(frame_, forward) : 0;
    select_frame(next);
    return next != 0;
}

}  // namespace rdmascope::gui
