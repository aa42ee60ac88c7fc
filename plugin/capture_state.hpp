// What the plugin remembers of one capture. Nothing here calls Wireshark.
#pragma once

#include <string>
#include <unordered_map>

#include "engine/analysis/analyser.hpp"

namespace rdmascope::plugin {

struct ShownFinding {
    Finding finding;
    std::string message;
};

/// Everything that is drawn for one frame.
struct FrameReport {
    Packet packet;
    std::string opcode_name;
    std::optional<ConnectionId> connection;
    FrameNumber answered_in = 0;
    FrameNumber answers = 0;
    FrameNumber copy_of = 0;
    std::vector<ShownFinding> findings;
    std::vector<ShownFinding> about_earlier_frames;  ///< brought to light by this frame, on its first visit
};

/// Wireshark visits the frames once in order, and then again in any order. The analyser sees the first
/// visits only.
class CaptureState final : private Sink {
public:
    explicit CaptureState(const AnalysisOptions& options) : analyser_{options, *this} {}

    /// Null if the frame holds no RDMA. The report lasts until the next call.
    const FrameReport* visit(Frame frame, bool is_first_visit);

    /// The first visits are over.
    void finish();

private:
    struct Record {
        Owner owner;
        FrameNumber answered_in = 0;
        FrameNumber answers = 0;
        FrameNumber copy_of = 0;
    };

    void packet(const PacketEvent& event) override;
    void joined(FlowId flow, ConnectionId connection) override;
    void answered(FrameNumber request, FrameNumber answer) override;
    void suspected(const Finding& finding) override;
    void found(const Finding& finding) override;

    void fill_report(FrameNumber number);
    std::optional<ConnectionId> connection_of(const Owner& owner) const;

    Analyser analyser_;
    std::vector<Record> records_{1};    ///< by the analyser's frame number
    std::vector<FrameNumber> numbers_;  ///< the analyser's by Wireshark's; a read filter makes them differ
    std::unordered_map<FrameNumber, std::vector<Finding>> findings_;
    std::unordered_map<FlowId, ConnectionId> connections_;
    FrameReport report_;
    bool is_finished_ = false;
};

}  // namespace rdmascope::plugin
