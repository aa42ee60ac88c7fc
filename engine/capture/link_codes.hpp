// The link types of pcap and pcapng files.
#pragma once

#include "engine/wire/frame.hpp"

namespace rdmascope {

inline constexpr int erf_link_type = 197;
inline constexpr int infiniband_link_type = 247;

/// For the code that a file holds.
constexpr LinkType link_type_of_code(std::uint64_t code) {
    switch (code) {
        case 1: return LinkType::ethernet;
        case 101:
        case 228:
        case 229: return LinkType::ip;
        case 113: return LinkType::linux_cooked;
        case 276: return LinkType::linux_cooked2;
        case infiniband_link_type: return LinkType::infiniband;
        default: return LinkType::other;
    }
}

/// Replaces an ERF record by the frame in it. ibdump writes ERF, and so does `rewrite` for InfiniBand.
void unwrap_erf(Frame& frame);

}  // namespace rdmascope
