#include "engine/capture/pcapng.hpp"

#include <array>

namespace rdmascope {
namespace {

enum class BlockType : std::uint32_t { interface = 1, packet = 6, section = 0x0A0D0D0A };

void put(ByteVector& out, std::uint64_t value, std::size_t size, ByteOrder order = ByteOrder::little) {
    out.resize(out.size() + size);
    (order == ByteOrder::little ? store_le : store_be)(MutableBytes{out}.last(size), value);
}

void put_block(ByteVector& out, BlockType type, ByteVector body) {
    body.resize((body.size() + 3) / 4 * 4);
    const std::size_t size = body.size() + 12;
    put(out, raw(type), 4);
    put(out, size, 4);
    append(out, body);
    put(out, size, 4);
}

ByteVector section_header() {
    ByteVector body;
    put(body, 0x1A2B3C4D, 4);
    put(body, 1, 4);           // version 1.0
    put(body, UINT64_MAX, 8);  // of unknown length
    return body;
}

ByteVector interface_for(LinkType link) {
    constexpr std::array<std::uint16_t, 6> codes{0, 1, 113, 276, 101, 197};  // in the order of LinkType
    ByteVector body;
    put(body, codes.at(raw(link)), 8);
    append(body, std::array<Byte, 12>{9, 0, 1, 0, 9});  // times are in nanoseconds
    return body;
}

ByteVector erf_header(const StoredFrame& stored) {
    constexpr std::uint64_t billion = 1'000'000'000;
    constexpr std::size_t size = 16;
    const auto time = static_cast<std::uint64_t>(stored.time.count());
    ByteVector header;
    put(header, (time / billion << 32) + ((time % billion << 32) + billion / 2) / billion, 8);
    append(header, std::array<Byte, 2>{21, 4});  // InfiniBand, of varying length
    put(header, size + stored.bytes.size(), 2, ByteOrder::big);
    put(header, stored.wire_length & UINT16_MAX, 4, ByteOrder::big);
    return header;
}

}  // namespace

ByteVector PcapngEncoder::encode(const StoredFrame& stored) {
    ByteVector out;
    if (interfaces_.empty()) put_block(out, BlockType::section, section_header());
    const auto interface = static_cast<std::size_t>(std::ranges::find(interfaces_, stored.link) - interfaces_.begin());
    if (interface == interfaces_.size()) {
        interfaces_.push_back(stored.link);
        put_block(out, BlockType::interface, interface_for(stored.link));
    }
    const ByteVector prefix = stored.link == LinkType::infiniband ? erf_header(stored) : ByteVector{};
    const auto time = static_cast<std::uint64_t>(stored.time.count());
    ByteVector body;
    for (const std::uint64_t word :
         {interface, time >> 32, time, prefix.size() + stored.bytes.size(), prefix.size() + stored.wire_length})
        put(body, word, 4);
    append(body, prefix);
    append(body, stored.bytes);
    put_block(out, BlockType::packet, std::move(body));
    return out;
}

}  // namespace rdmascope
