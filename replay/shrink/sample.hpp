// The frames of a trace that is being shrunk, and the ways to take some out that leave the others valid.
#pragma once

#include "engine/wire/frame.hpp"
#include "replay/planner/planner.hpp"

namespace rdmascope::replay {

struct SampleFrame {
    FrameNumber original = 0;
    Time time{};
    LinkType link = LinkType::ethernet;
    ByteVector bytes;
    std::size_t cut_off = 0;

    Frame view(FrameNumber number) const { return {number, time, link, bytes, cut_off}; }
};

using Sample = std::vector<SampleFrame>;

/// As `replay` reads a file. Its frames count from 1. Throws if the hosts exchanged nothing.
Trace trace_of(const Sample& sample, const AnalysisOptions& options, std::optional<Address> ours,
               std::optional<Address> peer);

/// One requester's PSNs on one connection.
struct SequenceId {
    ConnectionId connection{};
    bool is_ours = false;

    auto operator<=>(const SequenceId&) const = default;
};

/// What can go in one piece. Packets are named by their place in the trace.
struct Cut {
    std::vector<std::size_t> packets;

    /// Later PSNs move down to close the gap.
    SequenceId sequence;
    RelativePsn first = 0;
    RelativePsn end = 0;
    bool is_message = false;

    /// The RETHs of these announce that much less.
    std::vector<std::size_t> announcers;
    std::uint32_t bytes = 0;
};

enum class Grain : std::uint8_t { connections, messages, middles, packets };

/// Cuts up one sample. Both arguments must outlive it.
class Cutter {
public:
    Cutter(const Sample& sample, const Trace& trace);

    std::vector<Cut> cuts(Grain grain) const;

    /// Frames that the trace lacks go too: those of other hosts, and mirror copies.
    Sample without(std::span<const Cut* const> cuts) const;

private:
    struct Standing {
        SequenceId sequence;
        RelativePsn psn = 0;
    };
    using ByPsn = std::map<RelativePsn, std::vector<std::size_t>>;

    std::vector<Cut> connections() const;
    std::vector<Cut> unsequenced() const;
    void add_messages(SequenceId id, const ByPsn& packets, std::vector<Cut>& cuts) const;
    void add_middles(SequenceId id, const ByPsn& packets, std::vector<Cut>& cuts) const;
    void add_single_packets(const ByPsn& packets, std::vector<Cut>& cuts) const;
    const OpcodeInfo* request_among(std::span<const std::size_t> packets) const;
    bool is_plain_ack(std::size_t packet) const;

    const Sample& sample_;
    const Trace& trace_;
    std::vector<std::optional<Standing>> positions_;
    std::map<SequenceId, ByPsn> sequences_;
};

}  // namespace rdmascope::replay
