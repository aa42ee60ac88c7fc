// The two hosts whose packets are replayed.
#pragma once

#include <set>

#include "engine/wire/packet.hpp"

namespace rdmascope::replay {

/// A host that the user did not name is taken from the first packet that matches the other host.
class HostPair {
public:
    enum class Sender : std::uint8_t { we, peer, other };

    HostPair(std::optional<Address> our_host, std::optional<Address> peer) : ours_{our_host}, peer_{peer} {}

    /// Call this once for each packet. It counts those that are not between the two hosts.
    Sender sender_of(const Packet& packet);

    /// Our address and the peer's. Throws if they have exchanged no packet; the error suggests other hosts.
    std::pair<Address, Address> addresses() const;

    std::uint64_t other_packets() const { return other_packets_; }

private:
    void choose(const Packet& packet);

    std::optional<Address> ours_;
    std::optional<Address> peer_;
    bool has_packets_ = false;
    std::uint64_t other_packets_ = 0;
    std::set<std::pair<Address, Address>> other_pairs_;  ///< the first few
};

}  // namespace rdmascope::replay
