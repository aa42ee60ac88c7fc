// The two hosts that a replay concerns.
#pragma once

#include <set>

#include "engine/wire/packet.hpp"

namespace rdmascope::replay {

/// Those that are not given are taken from the first packet that fits.
class HostPair {
public:
    enum class Sender : std::uint8_t { we, peer, stranger };

    HostPair(std::optional<Address> our_host, std::optional<Address> peer) : ours_{our_host}, peer_{peer} {}

    /// For each packet. One that is not between the two is a stranger's.
    Sender sort(const Packet& packet);

    /// Ours, and the peer. Throws, suggesting others, if they have exchanged nothing.
    std::pair<Address, Address> addresses() const;

    std::uint64_t strangers_packets() const { return strangers_packets_; }

private:
    void choose(const Packet& packet);

    std::optional<Address> ours_;
    std::optional<Address> peer_;
    bool have_met_ = false;
    std::uint64_t strangers_packets_ = 0;
    std::set<std::pair<Address, Address>> strangers_;  ///< a few
};

}  // namespace rdmascope::replay
