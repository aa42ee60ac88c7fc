// What a port says about itself with LLDP (IEEE 802.1AB).
#pragma once

#include "engine/wire/address.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope {

struct Lldp {
    Mac sender{};
    std::string system;       ///< its name, or else its chassis ID
    std::string port;         ///< the port ID
    std::string description;  ///< of the port
    bool is_switch = false;   ///< it works as a bridge or a router
};

std::optional<Lldp> decode_lldp(const Frame& frame);

}  // namespace rdmascope
