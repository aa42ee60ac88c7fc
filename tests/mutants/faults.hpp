// What the faults of CMakeLists.txt call.
#pragma once

#include <cstdlib>
#include <string_view>

#include "engine/wire/transport_headers.hpp"

namespace rdmascope {

inline bool has_fault(std::string_view name) {
    const char* const active = std::getenv("RDMASCOPE_FAULT");
    return active != nullptr && name == active;
}

/// It means to clear resv6a, and stores the inverted mask in place of applying it.
inline ByteVector with_resv6a_overwritten(ByteVector transport) {
    constexpr std::uint32_t resv6a_mask = 0x3F000000;
    store_be(MutableBytes{transport}.subspan(Bth::resv6a.offset, sizeof resv6a_mask), ~resv6a_mask);
    return transport;
}

}  // namespace rdmascope
