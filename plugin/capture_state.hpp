// What the plugin remembers of one capture. Nothing here calls Wireshark.
#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <utility>

#include "engine/analysis/analyser.hpp"

namespace rdmascope::plugin {

struct ShownFinding {
    Finding finding;
    std::string message;
};

/// Everything that is drawn for one frame.
struct FrameReport {
    Packet packet;
    std::vector<std::pair<Packet, const char*>> more_samples;  ///< of an sFlow datagram, each with its opcode's name
    const char* opcode_name = "";
    Owner owner;
    std::optional<FrameNumber> resends;
    std::vector<ShownFinding> findings;
    std::vector<ShownFinding> about_earlier_frames;  ///< brought to light by this frame, on its first visit

    bool has_fields = false;  ///< the rest is filled in only if something shows or filters on our fields
    std::optional<ConnectionId> connection;
    std::optional<Verdict> verdict;  ///< once the first visits are over
    PacketContext context;
    std::optional<Duration> latency;
    FrameNumber answered_in = 0;
    FrameNumber answers = 0;
    FrameNumber copy_of = 0;
};

/// Wireshark visits the frames once in order, and then again in any order. The analyser sees the first
/// visits only.
class CaptureState final : private Sink {
public:
    explicit CaptureState(const AnalysisOptions& options) : analyser_{options, *this} {}

    /// Null if the frame holds no RDMA. The report lasts until the next call.
    const FrameReport* visit(Frame frame, bool is_first_visit, bool needs_fields);

    /// The first visits are over.
    void finish();

    /// Those since the last call. Their frames may hold no RDMA, and so have no report.
    std::vector<ShownFinding> take_limits_reached() { return std::exchange(limits_reached_, {}); }

    const Analyser& analyser() const { return analyser_; }
    std::optional<ConnectionId> connection_of(const Owner& owner) const;

private:
    /// There is one for every frame, so it holds Wireshark's 32-bit frame numbers.
    struct Record {
        Owner owner;
        Duration latency = Duration::min();
        std::uint32_t answered_in = 0;
        std::uint32_t answers = 0;
        std::uint32_t repeats = 0;  ///< as a copy or as a resend
        bool is_copy = false;
        bool is_resend = false;
    };

    void packet(const PacketEvent& event) override;
    void joined(FlowId flow, ConnectionId connection) override;
    void answered(FrameNumber request, FrameNumber answer) override;
    void completed(FrameNumber request, FrameNumber answer, Duration latency) override;
    void suspected(const Finding& finding) override;
    void found(const Finding& finding) override;

    const char* name_of(Opcode opcode);
    void fill_report(FrameNumber number);
    void fill_fields(const Record& record);

    Analyser analyser_;
    std::deque<Record> records_{1};      ///< by the analyser's frame number
    std::deque<std::uint32_t> numbers_;  ///< the analyser's by Wireshark's; a read filter makes them differ
    std::unordered_map<FrameNumber, std::vector<Finding>> findings_;
    std::vector<std::optional<ConnectionId>> connections_;  ///< by flow
    std::vector<Verdict> verdicts_;
    std::vector<ShownFinding> limits_reached_;
    std::array<std::string, 256> opcode_names_;
    FrameReport report_;
    bool is_finished_ = false;
};

}  // namespace rdmascope::plugin
