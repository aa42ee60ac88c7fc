#include "engine/capture/encoder.hpp"

#include <array>

#include "engine/base/errors.hpp"

namespace rdmascope {
namespace {

constexpr std::uint64_t billion = 1'000'000'000;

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

std::uint16_t code_of(LinkType link) {
    constexpr std::array<std::uint16_t, 6> codes{0, 1, 113, 276, 101, 197};  // in the order of LinkType
    return codes.at(raw(link));
}

ByteVector pcap_header(LinkType link, bool in_nanoseconds, std::uint32_t snapshot_length) {
    ByteVector header;
    put(header, in_nanoseconds ? 0xA1B23C4D : 0xA1B2C3D4, 4);
    put(header, 0x00040002, 4);  // version 2.4
    put(header, 0, 8);
    put(header, snapshot_length, 4);
    put(header, code_of(link), 4);
    return header;
}

ByteVector interface_for(LinkType link) {
    ByteVector body;
    put(body, code_of(link), 8);
    append(body, std::array<Byte, 12>{9, 0, 1, 0, 9});  // times are in nanoseconds
    return body;
}

ByteVector erf_header(const Frame& frame) {
    constexpr std::size_t size = 16;
    const auto time = static_cast<std::uint64_t>(frame.time.count());
    ByteVector header;
    put(header, (time / billion << 32) + ((time % billion << 32) + billion / 2) / billion, 8);
    append(header, std::array<Byte, 2>{21, 4});  // InfiniBand, of varying length
    put(header, size + frame.bytes.size(), 2, ByteOrder::big);
    put(header, (frame.bytes.size() + frame.cut_off) & UINT16_MAX, 4, ByteOrder::big);
    return header;
}

}  // namespace

void CaptureEncoder::switch_to_nanoseconds(MutableBytes so_far) {
    constexpr std::size_t record_header_size = 16;
    format_ = FileFormat::pcap_in_nanoseconds;
    if (so_far.empty()) return;
    for (MutableBytes rest = copy_bytes(pcap_header(links_.front(), true, snapshot_length_), so_far); !rest.empty();) {
        const MutableBytes fraction = rest.subspan(4, 4);
        store_le(fraction, load_le(fraction) * 1000);
        rest = rest.subspan(record_header_size + load_le(rest.subspan(8, 4)));
    }
}

ByteVector CaptureEncoder::announce(LinkType link) {
    ByteVector out;
    if (std::ranges::find(links_, link) != links_.end()) return out;
    if (format_ == FileFormat::pcapng) {
        if (links_.empty()) put_block(out, BlockType::section, section_header());
        put_block(out, BlockType::interface, interface_for(link));
    } else if (links_.empty()) {
        out = pcap_header(link, format_ == FileFormat::pcap_in_nanoseconds, snapshot_length_);
    } else {
        throw InputError{"the frames are of several link types, which takes a file whose name ends with .pcapng"};
    }
    links_.push_back(link);
    return out;
}

ByteVector CaptureEncoder::encode(const Frame& frame) {
    ByteVector out = announce(frame.link);
    const ByteVector prefix = frame.link == LinkType::infiniband ? erf_header(frame) : ByteVector{};
    const auto time = static_cast<std::uint64_t>(frame.time.count());
    const std::size_t size = prefix.size() + frame.bytes.size();
    const auto put_record = [&](ByteVector& to, std::initializer_list<std::uint64_t> start) {
        for (const std::uint64_t word : start) put(to, word, 4);
        put(to, size, 4);
        put(to, size + frame.cut_off, 4);
        append(to, prefix);
        append(to, frame.bytes);
    };
    if (format_ != FileFormat::pcapng) {
        put_record(out, {time / billion, time % billion / (format_ == FileFormat::pcap ? 1000 : 1)});
        return out;
    }
    ByteVector body;
    put_record(body,
               {static_cast<std::uint64_t>(std::ranges::find(links_, frame.link) - links_.begin()), time >> 32, time});
    put_block(out, BlockType::packet, std::move(body));
    return out;
}

}  // namespace rdmascope
