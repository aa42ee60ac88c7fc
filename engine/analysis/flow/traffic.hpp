// What is counted of the packets that one end sends.
#pragma once

#include "engine/analysis/flow/congestion_signs.hpp"
#include "engine/analysis/packet/frame_route.hpp"
#include "engine/base/lazy_box.hpp"

namespace rdmascope {

/// Whether a sender numbers its packets in their IPv4 identification, so that a resend never has the same bytes.
class IpIdTracker {
public:
    void add(const Packet& packet);
    bool varies() const { return packets_ > 1 && varies_; }

    std::uint16_t latest() const { return latest_; }

    /// One packet does not tell.
    bool is_open() const { return packets_ == 1; }

private:
    std::uint16_t latest_ = 0;
    std::uint8_t packets_ = 0;  ///< up to 2
    bool varies_ = false;
};

/// 0 unless the packet is in IPv4.
std::uint16_t identification_of(const Packet& packet);

/// The TTL or hop limit; 0 without an IP header or GRH.
std::uint8_t hop_limit_of(const Packet& packet);

/// It indexes the hosts of a HostTracker. 0 is no host.
enum class HostId : std::uint32_t {};

/// As a flow's first packet states it.
struct TrafficClass {
    std::optional<std::uint8_t> dscp;
    std::optional<std::uint8_t> priority;

    auto operator<=>(const TrafficClass&) const = default;
};

struct Traffic : TrafficClass {
    std::uint32_t largest_payload = 0;
    Moment first;
    Time last{};
    Time previous{};  ///< what `last` was before the latest packet
    std::uint64_t packets = 0;
    std::uint64_t messages = 0;  ///< of requests
    std::uint64_t bytes = 0;     ///< of payload, each counted once however often it was sent
    std::uint64_t congestion_marks = 0;
    std::uint64_t cnps = 0;       ///< that tell the other end to slow down
    bool holds_own_cnps = false;  ///< there is no flow the other way, so these are the CNPs that slow this one

    // These are of the first packet.
    std::optional<Mac> source_mac;
    std::optional<Mac> destination_mac;
    std::uint16_t vlan = 0;
    std::optional<std::uint16_t> source_port;
    Framing framing{};
    std::uint8_t hop_limit = 0;

    bool has_full_packet = false;  ///< a First or Middle, which fills the path MTU
    IpIdTracker ip_ids;

    // The HostTracker keeps these, for the packets with payload of a connected QP.
    std::uint8_t ecn_bits = 0;  ///< that any of them had
    HostId sender{};
    HostId receiver{};
    Psn latest_psn;
    Time latest_payload{};
    Pace pace;

    LazyBox<CongestionSigns> congestion;

    FrameRoute first_route() const { return {first, source_mac, destination_mac, vlan, hop_limit, framing}; }

    void add(const Observed& on);
    void add_mark(const Observed& on);
    void add_cnps(const Occurrences& more);

    /// A packet of this traffic was marked, or its sender got a CNP.
    void note_congestion(Time time);
};

}  // namespace rdmascope
