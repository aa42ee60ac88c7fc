// What hosts are compared by. It is plain data without pointers, so that the measurements of several captures can be
// stored and joined, and then judged like those of one capture.
#pragma once

#include <map>

#include "engine/analysis/events/connection_list.hpp"
#include "engine/analysis/events/finding.hpp"
#include "engine/analysis/flow/traffic.hpp"

namespace rdmascope::fabric {

/// A host that sends or receives payload on a connected QP. Rates are within messages, in bits a second.
struct MeasuredHost {
    Address address;
    std::optional<double> burst_rate;  ///< the median of its runs of packets
    double fast_rate = 0;              ///< that a quarter of its runs reach
    double full_rate = 0;              ///< that a tenth of its runs reach
    std::uint64_t free_runs = 0;       ///< in which no pause, congestion control or other sender set the rate
    std::uint64_t delays = 0;          ///< how often it had neither sent nor received for a while before a message
    Duration median_delay{};
    std::uint64_t interleaved = 0;  ///< how often another sender's packet came in the middle of a message to it
};

/// The payload that one host sends to another.
struct Transfer {
    HostId sender{};
    HostId receiver{};
    std::vector<ConnectionId> connections;
    Occurrences packets;
    std::uint64_t bytes = 0;
    std::uint64_t messages = 0;
    bool is_scattered = false;  ///< spraying reorders half of a message, and so stretches the message
    std::uint64_t unlisted_connections = 0;

    void add(const Transfer& other) {
        connections.insert(connections.end(), other.connections.begin(), other.connections.end());
        unlisted_connections += other.unlisted_connections;
        packets.add(other.packets);
        bytes += other.bytes;
        messages += other.messages;
        is_scattered |= other.is_scattered;
    }
};

/// A flow whose payload was marked, paused or lost.
struct TroubledFlow {
    HostId sender{};
    HostId receiver{};
    ConnectionId connection{};
    Occurrences packets;

    Occurrences marks;
    Occurrences cnps;
    std::optional<double> rate_after_congestion;

    Occurrences pauses;  ///< that it waited for, outside a storm
    Duration paused{};
    bool is_paused_by_nic = false;

    Occurrences retries;  ///< empty unless packets were lost
    std::uint64_t packets_before_retry = 0;
    std::uint64_t losses = 0;
    std::uint64_t gaps = 0;  ///< the losses after which later packets arrived, so that the path was up
    Duration time_lost{};    ///< to losses

    // A root cause that is found earlier takes its signs away from the later ones.
    bool are_losses_explained = false;
    bool is_pause_explained = false;

    bool is_paused() const { return paused > Duration{}; }
};

/// A NIC whose pause frames are obeyed, and are no storm.
struct PausingNic {
    HostId host{};
    std::vector<ConnectionId> connections;  ///< that its pauses apply to
    Occurrences packets;                    ///< of those connections, to this host
    std::uint64_t pause_frames = 0;
    FrameNumber first_pause = 0;
    Duration paused{};  ///< between the first and the last of those packets
    std::uint64_t unlisted_connections = 0;
};

struct Measurements {
    std::vector<MeasuredHost> hosts{MeasuredHost{}};  ///< by HostId, so the first is no host
    std::vector<Transfer> transfers;
    std::vector<TroubledFlow> troubled;
    std::vector<PausingNic> pausing_nics;

    const MeasuredHost& operator[](HostId host) const { return hosts.at(raw(host)); }

    /// For a change of the clock, or of the frames' numbers.
    template <typename Change>
    void for_each_occurrences(Change change) {
        for (Transfer& transfer : transfers) change(transfer.packets);
        for (TroubledFlow& flow : troubled) {
            for (Occurrences* it : {&flow.packets, &flow.marks, &flow.cnps, &flow.pauses, &flow.retries}) change(*it);
        }
        for (PausingNic& nic : pausing_nics) change(nic.packets);
    }
};

/// Those of the flows that `is_wanted` accepts, by their receiver.
template <typename Troubled, typename Test>
std::map<HostId, std::vector<Troubled*>> by_receiver(std::vector<Troubled>& flows, Test is_wanted) {
    std::map<HostId, std::vector<Troubled*>> groups;
    for (Troubled& flow : flows) {
        if (is_wanted(flow)) groups[flow.receiver].push_back(&flow);
    }
    return groups;
}

}  // namespace rdmascope::fabric
