// The one selection that every view shows and may change.
#pragma once

#include "engine/index/timeline/connection_packets.hpp"
#include "gui/models/document.hpp"

namespace rdmascope::gui {

/// It keeps its document alive.
using PacketsPtr = std::shared_ptr<const ConnectionPackets>;

PacketsPtr packets_of(const DocumentPtr& document, ConnectionId id);

class Selection : public QObject {
    Q_OBJECT

public:
    const DocumentPtr& document() const { return document_; }

    /// Null if the frame is of no connection.
    const PacketsPtr& connection_packets() const { return packets_; }
    FrameNumber frame() const { return frame_; }

    /// Of the frame, among the packets of its connection.
    std::optional<std::size_t> index() const { return packets_ ? packets_->index_of(frame_) : std::nullopt; }

    /// Selects the worst connection of its first root cause, or else the worst of all.
    void open(DocumentPtr document);

    /// Selects the frame that its verdict is about.
    void select_connection(ConnectionId id);
    void select_frame(FrameNumber frame);

    /// False if there is none that way.
    bool step_to_finding(bool forward);

Q_SIGNALS:
    // A change sends those that apply, in this order.
    void document_changed();
    void connection_changed();
    void frame_changed();

private:
    void select(std::optional<ConnectionId> id, FrameNumber frame);

    DocumentPtr document_;
    PacketsPtr packets_;
    FrameNumber frame_ = 0;
};

}  // namespace rdmascope::gui
