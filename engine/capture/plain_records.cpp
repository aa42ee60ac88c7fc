#include "engine/capture/plain_records.hpp"

#include <utility>

#include "engine/capture/link_codes.hpp"

namespace rdmascope {
namespace {

using namespace std::chrono_literals;
using Kind = PlainRecords::Parsed::Kind;

constexpr std::uint32_t longest_plain_frame = 262144;

constexpr std::uint32_t pcap_magic = 0xA1B2C3D4;
constexpr std::uint32_t nanosecond_pcap_magic = 0xA1B23C4D;
constexpr std::uint32_t pcap_version_2_4 = 0x00040002;
constexpr std::size_t file_header_size = 24;
constexpr std::size_t record_header_size = 16;

enum class PlainBlock : std::uint32_t {
    interface = 1,
    names = 4,
    statistics = 5,
    packet = 6,
    secrets = 10,
    section = 0x0A0D0D0A,
};

constexpr std::uint32_t byte_order_magic = 0x1A2B3C4D;
constexpr std::size_t block_header_size = 8;
constexpr std::size_t block_trailer_size = 4;
constexpr std::size_t packet_header_size = 20;
constexpr std::size_t interface_header_size = 8;
constexpr std::size_t statistics_header_size = 12;

std::uint32_t word_at(Bytes bytes, std::size_t at) {
    return static_cast<std::uint32_t>(load_le(bytes.subspan(at, 4)));
}

std::size_t padded_to_words(std::size_t size) {
    return (size + 3) / 4 * 4;
}

bool are_plain_lengths(std::uint32_t captured, std::uint32_t sent) {
    return captured <= sent && captured <= longest_plain_frame;
}

/// Whether the options are well formed, and `admits(code, value)` holds for each but the comments.
template <typename Test>
bool all_options(Bytes options, Test admits) {
    constexpr std::uint64_t end_of_options = 0;
    constexpr std::uint64_t comment = 1;
    while (!options.empty()) {
        const std::uint64_t code = load_le(options.first(2));
        const std::size_t size = load_le(options.subspan(2, 2));
        if (code == end_of_options) return size == 0 && options.size() == 4;
        if (4 + size > options.size() || (code != comment && !admits(code, options.subspan(4, size)))) return false;
        options = options.subspan(4 + padded_to_words(size));
    }
    return true;
}

bool is_flags_or_drop_count(std::uint64_t code, Bytes value) {
    return (code == 2 && value.size() == 4) || (code == 4 && value.size() == 8);
}

bool is_time_or_counter(std::uint64_t code, Bytes value) {
    return code <= 8 && value.size() == 8;
}

}  // namespace

PlainRecords::Parsed PlainRecords::parse(Bytes bytes, Frame& frame) {
    if (format_ == Format::pcap) return parse_pcap_record(bytes, frame);
    return format_ == Format::pcapng ? parse_block(bytes, frame) : parse_file_header(bytes);
}

PlainRecords::Parsed PlainRecords::parse_file_header(Bytes bytes) {
    if (bytes.size() < file_header_size) return {Kind::unusual};
    const std::uint32_t magic = word_at(bytes, 0);
    if (PlainBlock{magic} == PlainBlock::section && word_at(bytes, 8) == byte_order_magic) {
        const std::size_t size = word_at(bytes, 4);
        if (size < file_header_size || size > bytes.size() || size % 4 != 0) return {Kind::unusual};
        format_ = Format::pcapng;
        return {Kind::metadata, size};
    }
    const LinkType link = link_type_of_code(word_at(bytes, 20));
    if ((magic != pcap_magic && magic != nanosecond_pcap_magic) || word_at(bytes, 4) != pcap_version_2_4 ||
        link == LinkType::other)
        return {Kind::unusual};
    format_ = Format::pcap;
    interfaces_ = {{link, magic == pcap_magic ? Duration{1us} : 1ns}};
    return {Kind::metadata, file_header_size};
}

PlainRecords::Parsed PlainRecords::parse_pcap_record(Bytes bytes, Frame& frame) const {
    if (bytes.size() < record_header_size) return {Kind::incomplete};
    const Duration fraction = word_at(bytes, 4) * interfaces_.front().tick;
    const std::uint32_t captured = word_at(bytes, 8);
    const std::uint32_t sent = word_at(bytes, 12);
    if (fraction >= 1s || !are_plain_lengths(captured, sent)) return {Kind::unusual};
    if (bytes.size() - record_header_size < captured) return {Kind::incomplete};

    frame.time = std::chrono::seconds{word_at(bytes, 0)} + fraction;
    frame.link = interfaces_.front().link;
    frame.bytes = bytes.subspan(record_header_size, captured);
    frame.cut_off = sent - captured;
    return {Kind::frame, record_header_size + captured};
}

PlainRecords::Parsed PlainRecords::parse_block(Bytes bytes, Frame& frame) {
    if (bytes.size() < block_header_size) return {Kind::incomplete};
    const PlainBlock type{word_at(bytes, 0)};
    const std::size_t size = word_at(bytes, 4);
    if (size < block_header_size + block_trailer_size || size % 4 != 0) return {Kind::unusual};
    if (size > bytes.size()) return {starts_plain_packet_block(bytes) ? Kind::incomplete : Kind::unusual};
    if (word_at(bytes, size - block_trailer_size) != size) return {Kind::unusual};

    const Bytes body = bytes.first(size - block_trailer_size).subspan(block_header_size);
    if (type == PlainBlock::packet) {
        has_had_packet_ = true;
        return {read_packet_block(body, frame) ? Kind::frame : Kind::unusual, size};
    }
    bool is_plain = false;
    if (type == PlainBlock::statistics) {
        is_plain = body.size() >= statistics_header_size && word_at(body, 0) < interfaces_.size() &&
                   all_options(body.subspan(statistics_header_size), is_time_or_counter);
    } else if (!has_had_packet_) {
        // These are not checked in full, because libwiretap has accepted them on its way to the first packet.
        is_plain = type == PlainBlock::names || type == PlainBlock::secrets ||
                   (type == PlainBlock::interface && read_interface_block(body));
    }
    return {is_plain ? Kind::metadata : Kind::unusual, size};
}

/// A wrong length may run past the end of the file too, so it must agree with the packet's.
bool PlainRecords::starts_plain_packet_block(Bytes bytes) const {
    constexpr std::size_t overhead = block_header_size + packet_header_size + block_trailer_size;
    const std::size_t size = word_at(bytes, 4);
    const Bytes body = bytes.subspan(block_header_size);
    if (PlainBlock{word_at(bytes, 0)} != PlainBlock::packet || size < overhead || size > longest_plain_frame)
        return false;
    return body.size() < packet_header_size ||
           (word_at(body, 0) < interfaces_.size() && size == overhead + padded_to_words(word_at(body, 12)));
}

bool PlainRecords::read_packet_block(Bytes body, Frame& frame) const {
    if (body.size() < packet_header_size || word_at(body, 0) >= interfaces_.size()) return false;
    const Interface& interface = interfaces_[word_at(body, 0)];
    const std::uint64_t ticks = std::uint64_t{word_at(body, 4)} << 32 | word_at(body, 8);
    const std::uint32_t captured = word_at(body, 12);
    const std::uint32_t sent = word_at(body, 16);
    const Bytes data = body.subspan(packet_header_size);

    constexpr Time latest = std::chrono::seconds{UINT32_MAX};
    std::int64_t nanoseconds = 0;
    if (interface.link == LinkType::other || !are_plain_lengths(captured, sent) || captured > data.size() ||
        __builtin_mul_overflow(ticks, interface.tick.count(), &nanoseconds) || Time{nanoseconds} > latest ||
        !all_options(data.subspan(padded_to_words(captured)), is_flags_or_drop_count))
        return false;

    frame.time = Time{nanoseconds};
    frame.link = interface.link;
    frame.bytes = data.first(captured);
    frame.cut_off = sent - captured;
    return true;
}

bool PlainRecords::read_interface_block(Bytes body) {
    constexpr std::uint64_t time_resolution = 9;
    constexpr std::uint64_t time_offset = 14;
    if (body.size() < interface_header_size) return false;
    Interface& interface = interfaces_.emplace_back(Interface{link_type_of_code(load_le(body.first(2))), 1us});
    bool has_resolution = false;
    return all_options(body.subspan(interface_header_size), [&](std::uint64_t code, Bytes value) {
        if (code != time_resolution) return code != time_offset;
        if (std::exchange(has_resolution, true) || value.size() != 1) return false;
        if (value[0] == 9) interface.tick = 1ns;
        return value[0] == 6 || value[0] == 9;
    });
}

}  // namespace rdmascope
