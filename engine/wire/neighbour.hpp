// ARP and IPv6 neighbour discovery: how the two ends of a RoCEv2 link find each other's MAC address.
#pragma once

#include "engine/wire/unwrap.hpp"

namespace rdmascope {

struct NeighbourMessage {
    bool is_request = true;
    Gid sender;  ///< of an answer: the address that was asked for
    Mac sender_mac{};
    Gid target;  ///< of a request: the address that it asks for
    Mac target_mac{};

    bool operator==(const NeighbourMessage&) const = default;
};

/// Nothing for any other Ethernet frame. A request leaves `target_mac` zero.
std::optional<NeighbourMessage> read_neighbour_message(Bytes frame);

/// The same under any tags and tunnels.
std::optional<NeighbourMessage> read_neighbour_message(const Innermost& innermost);

/// ARP for IPv4 addresses, else a solicitation or advertisement.
ByteVector build_frame(const NeighbourMessage& message);

/// The source and destination of an untagged IP frame.
std::optional<std::pair<Gid, Gid>> ip_addresses_in(Bytes frame);

}  // namespace rdmascope
