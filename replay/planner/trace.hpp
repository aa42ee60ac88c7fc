// The packets between two hosts, with what the analyser made of them.
#pragma once

#include <deque>
#include <map>

#include "engine/analysis/analyser.hpp"
#include "engine/index/packet_index.hpp"
#include "replay/plan/body.hpp"
#include "replay/planner/host_pair.hpp"

namespace rdmascope::replay {

struct TracePacket {
    FrameNumber frame = 0;
    Time time{};
    bool is_ours = false;
    Body body;  ///< at its full length: zeros stand in for what the capture cut off
    std::size_t captured = 0;
    EnvelopeFaults faults;  ///< without damage that the capture path did
    std::uint8_t traffic_class = 0;
    std::uint16_t source_port = 0;  ///< 0 without UDP

    // These are from the index.
    std::optional<ConnectionId> connection;
    RelativePsn psn = 0;
    Fate fate = Fate::unknown;
    bool starts_retry = false;
    bool is_malformed = false;  ///< a rule found an error in it, other than a checksum
    std::uint32_t copies = 0;   ///< frames that look like mirror copies of it

    bool is_cut() const { return captured < body.bytes().size(); }

    /// For a finding that is_fault_of_its_packet().
    void note_error(const Rule& rule);
};

/// Not yet ours or anybody's.
TracePacket trace_packet_of(const Observed& observed);

/// Whether the receiver got the packet with that fault, which a replay must keep.
bool is_fault_of_its_packet(const Finding& finding);

struct Trace {
    Address ours;
    Address peer;
    std::deque<TracePacket> packets;
    std::vector<ConnectionSummary> connections;  ///< by ID
    std::optional<Duration> slowest_answer;      ///< of the peer; nothing if it never sent a packet
    Time end{};
    bool loses_packets = false;       ///< it lacks some that were acknowledged
    std::uint64_t other_packets = 0;  ///< between other hosts
};

/// Drops the packets of all other connections. Throws if one is not between the trace's hosts.
void keep_connections(Trace& trace, std::span<const ConnectionId> wanted);

/// Listens to the analyser. The hosts that are not given are those of the first packet that fits.
class TraceRecorder final : public IndexBuilder {
public:
    TraceRecorder(std::optional<Address> ours, std::optional<Address> peer) : hosts_{ours, peer} {}

    void packet(const PacketEvent& event) override;
    void found(const Finding& finding) override;

    /// For when the analyser has finished. Throws if the hosts exchanged nothing.
    Trace take(const Analyser& analyser) &&;

private:
    TracePacket* find(FrameNumber frame);

    HostPair hosts_;
    Trace trace_;
    std::vector<Finding> findings_;
};

}  // namespace rdmascope::replay
