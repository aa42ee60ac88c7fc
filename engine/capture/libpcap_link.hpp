#pragma once

#include <pcap/dlt.h>

#include "engine/wire/frame.hpp"

namespace rdmascope {

/// For what pcap_datalink() returns.
inline LinkType link_type_of_dlt(int type) {
    switch (type) {
        case DLT_EN10MB: return LinkType::ethernet;
        case DLT_LINUX_SLL: return LinkType::linux_cooked;
        case DLT_LINUX_SLL2: return LinkType::linux_cooked2;
        case DLT_RAW:
        case DLT_IPV4:
        case DLT_IPV6: return LinkType::ip;
        case DLT_INFINIBAND: return LinkType::infiniband;
        default: return LinkType::other;
    }
}

}  // namespace rdmascope
