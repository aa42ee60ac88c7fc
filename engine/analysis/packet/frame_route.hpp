// How a frame is addressed below its IP addresses or GIDs.
#pragma once

#include "engine/analysis/events/finding.hpp"

namespace rdmascope {

struct FrameRoute {
    Moment at;
    std::optional<Mac> source_mac;  ///< nothing without an Ethernet header
    std::optional<Mac> destination_mac;
    std::uint16_t vlan = 0;
    std::uint8_t hop_limit = 0;
    Framing framing{};

    static FrameRoute of(const Observed& on);
    static FrameRoute of(const Innermost& innermost, const Layout& ip, const Moment& at);

    /// A loopback interface has zeros for both MACs.
    bool has_macs() const { return source_mac && source_mac != Mac{}; }
    bool is_to_nobody() const { return has_macs() && destination_mac == Mac{}; }
    bool is_self_addressed() const { return has_macs() && source_mac == destination_mac; }
};

}  // namespace rdmascope
