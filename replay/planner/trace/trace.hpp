// The packets between the hosts of a replay, and what the analysis knows about them. This is the input of the planner.
// A trace does not hold its packets in memory: a PacketReader gives them one at a time.
#pragma once

#include <set>

#include "engine/analysis/analyser.hpp"
#include "replay/planner/trace/frame_marks.hpp"
#include "replay/planner/trace/host_pair.hpp"
#include "replay/planner/trace/packet_store.hpp"
#include "replay/planner/trace/tcp_recorder.hpp"

namespace rdmascope::replay {

/// The errors in a packet as its receiver got it. A replay must keep them.
struct PacketErrors {
    bool is_malformed : 1 = false;
    bool has_wrong_ipv4_checksum : 1 = false;
    bool has_wrong_icrc : 1 = false;
};

/// What the first pass over the capture leaves for the later ones.
struct TraceIndex {
    PacketStore packets;
    PacketIndex index;
    FrameMarks marks;
    PagedArray<PacketErrors> errors{std::size_t{1} << 20};  ///< by frame, up to the last that has any
    std::vector<FrameNumber> ends_of_transactions;          ///< ascending
};

struct PacketCounts {
    std::uint64_t all = 0;
    FrameNumber first_frame = 0;

    // These are about our packets.
    std::uint64_t ours = 0;
    std::uint64_t cut = 0;
    FrameNumber first_cut = 0;
    std::size_t largest_size = 0;  ///< from its BTH on
    FrameNumber largest = 0;

    void add(FrameNumber frame, bool is_ours, std::size_t size, bool is_cut);
};

struct Trace {
    Address ours;  ///< the host whose packets we send, or the first of them
    Address peer;  ///< the host that the target stands in for
    RecordedHosts hosts;
    PacketCounts packets;
    std::vector<ConnectionSummary> connections;  ///< by ID
    std::set<ConnectionId> chosen;               ///< if it is not empty, the trace has only these connections
    std::optional<Duration> max_response_time;   ///< of the peer; nothing if it never sent a packet
    Time end{};
    bool has_capture_drops = false;  ///< the capture lacks packets that were acknowledged

    std::vector<TcpConnectionTrace> tcp_connections;  ///< of all hosts, if they were kept
    bool has_too_much_tcp = false;

    std::shared_ptr<const TraceIndex> index;

    /// Whether the packets from the one host to the other are ours.
    bool is_our_direction(const Address& sender, const Address& receiver) const;

    const ConnectionEnd& peers_end(const ConnectionSummary& connection) const {
        return connection.ends.at(connection.ends[0].address == peer ? 0 : 1);
    }
};

/// The trace must outlive it. Only one reader of a trace may be at work at a time.
class PacketReader {
public:
    PacketReader(const Trace& trace, Detail detail);

    /// Nothing at the end. Throws if the capture has changed.
    std::optional<TracePacket> next();

    /// The share of the trace's packets that have been read.
    double progress() const { return static_cast<double>(count_) / static_cast<double>(trace_.packets.all); }

private:
    void complete(TracePacket& packet);

    const Trace& trace_;
    PacketStore::Reader packets_;
    PacketIndex::Reader records_;
    FrameMarks::Reader marks_;
    PagedArray<PacketErrors>::Reader errors_;
    std::uint64_t count_ = 0;
};

/// For a trace that is known to be short.
std::vector<TracePacket> all_packets_of(const Trace& trace);

/// Drops the packets of all other connections. Throws if a wanted one is not between the hosts of the trace.
void keep_connections(Trace& trace, std::span<const ConnectionId> wanted);

}  // namespace rdmascope::replay
