// ICMP and ICMPv6 errors that quote a RoCEv2 packet.
#pragma once

#include "engine/wire/address.hpp"
#include "engine/wire/unwrap.hpp"

namespace rdmascope {

struct IcmpError {
    enum class Kind : std::uint8_t { ttl_expired, prohibited, too_big, port_unreachable, unreachable };

    Kind kind{};
    Gid reporter;
    std::uint32_t mtu = 0;  ///< of the next hop, if the packet is too big and the reporter states it

    // These are of the quoted packet.
    Gid source;
    Gid destination;
    std::uint16_t source_port = 0;
    std::uint32_t length = 0;    ///< from its IP header on
    std::optional<Qpn> dest_qp;  ///< nothing if the quote ends before it
};

/// Nothing for any other frame, or if the quoted bytes are no BTH, as with a traceroute to RoCE's port.
std::optional<IcmpError> read_icmp_error(const Innermost& innermost);

bool is_echo_reply(const Innermost& innermost);

/// Such as "time exceeded".
std::string_view to_string(IcmpError::Kind kind);

}  // namespace rdmascope
