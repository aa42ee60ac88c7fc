#include "engine/capture/link_codes.hpp"

#include <utility>

namespace rdmascope {

void unwrap_erf(Frame& frame) {
    constexpr std::size_t header_size = 16;
    constexpr std::size_t extension_size = 8;
    constexpr Byte more_follows = 0x80;
    constexpr Byte ethernet = 2;
    constexpr Byte infiniband = 21;
    const Bytes record = std::exchange(frame.bytes, {});
    if (record.size() < header_size) return;

    const int type = record[8] & ~more_follows;
    std::size_t at = header_size;
    for (Byte last = record[8]; (last & more_follows) != 0 && at < record.size(); at += extension_size)
        last = record[at];
    const std::size_t sent = load_be(record.subspan(14, 2));
    const std::uint64_t fraction = load_le(record.first(4)) * std::nano::den + (std::uint64_t{1} << 31);
    frame.time = std::chrono::seconds{load_le(record.subspan(4, 4))} + Duration{fraction >> 32};
    frame.link = type == infiniband ? LinkType::infiniband : type == ethernet ? LinkType::ethernet : LinkType::other;
    frame.bytes = clip(record, at + (type == ethernet ? 2 : 0), sent);
    frame.cut_off = sent - frame.bytes.size();
}

}  // namespace rdmascope
