#include "engine/capture/hex_dump.hpp"

#include "engine/capture/hex_text.hpp"
#include "engine/wire/other_traffic.hpp"
#include "engine/wire/packet.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t pasted_fcs_size = 4;

/// A jumbo frame. To look no further ahead keeps the work linear.
constexpr std::size_t max_pasted_size = 9216;

/// A simulator that taps the MAC's pins also shows the preamble.
std::size_t preamble_size(Bytes bytes) {
    constexpr std::uint64_t preamble = 0x55555555555555D5;
    return load_be(clip(bytes, 0, sizeof preamble)) == preamble ? sizeof preamble : 0;
}

/// Splits a run of bytes where packets begin.
class PacketSplitter {
public:
    PacketSplitter(const HexBytes& run, std::optional<LinkType> link, std::size_t word_size)
        : run_{run}, link_{link}, word_size_{word_size} {}

    void split(std::vector<PastedPacket>& out) const {
        for (std::size_t at = 0; at < run_.bytes.size();) {
            at += preamble_size(from(at));
            const std::optional<LinkType> link = recognise(at);
            const auto packet = link ? decode(*link, from(at)) : std::nullopt;
            const std::size_t next = packet ? next_after(*packet, at) : next_line_with_frame(at + 1);
            PastedPacket& pasted = out.emplace_back(PastedPacket{link.value_or(link_.value_or(LinkType::ethernet)),
                                                                 to_vector(clip(run_.bytes, at, next - at))});
            explain_trailer(pasted, at);
            at = next;
        }
    }

private:
    Bytes from(std::size_t at) const { return clip(run_.bytes, at, max_pasted_size); }

    auto first_line_from(std::size_t at) const {
        return std::ranges::lower_bound(run_.lines, at, {}, &HexBytes::LineStart::offset);
    }

    std::size_t line_end_from(std::size_t at) const {
        const auto line = first_line_from(at);
        return line != run_.lines.end() ? line->offset : run_.bytes.size();
    }

    std::optional<LinkType> recognise(std::size_t at) const {
        for (const LinkType link : {LinkType::ethernet, LinkType::ip}) {
            if (link_.value_or(link) == link && decode(link, from(at))) return link;
        }
        const bool may_be_infiniband = link_.value_or(LinkType::infiniband) == LinkType::infiniband;
        return may_be_infiniband && starts_infiniband(at) ? std::optional{LinkType::infiniband} : std::nullopt;
    }

    /// Half of all byte strings pass for an LRH, so the packet must end near the end of a line, or have a valid ICRC.
    bool starts_infiniband(std::size_t at) const {
        if (link_ && at == 0) return decode(LinkType::infiniband, from(at)).has_value();
        const std::size_t size = std::size_t{4} * peek(from(at), Lrh::packet_words).value_or(0);
        if (size < Lrh::size + Bth::size + icrc_size) return false;
        const std::size_t end = line_end_from(at + size - icrc_size);
        const bool fits = end + icrc_size >= at + size && end <= at + size + vcrc_size;
        const Bytes bytes = clip(run_.bytes, at, size);
        if (fits && at == 0) return decode(LinkType::infiniband, bytes).has_value();
        return looks_like_infiniband(bytes);
    }

    bool starts_packet(std::size_t at) const { return recognise(at + preamble_size(from(at))).has_value(); }

    bool starts_other_traffic(std::size_t at) const {
        const Content content = find_innermost(link_.value_or(LinkType::ethernet), from(at)).kind.content;
        return content == Content::arp || content == Content::tcp || content == Content::udp ||
               content == Content::icmp || content == Content::mac_control;
    }

    std::size_t next_line_with_frame(std::size_t at) const {
        const auto line = std::find_if(first_line_from(at), run_.lines.end(), [&](const HexBytes::LineStart& it) {
            return starts_packet(it.offset) || starts_other_traffic(it.offset);
        });
        return line != run_.lines.end() ? line->offset : run_.bytes.size();
    }

    /// The next frame begins a line, or follows this packet and its trailer. Without a valid ICRC, this packet may be
    /// cut short, so the next one may begin on a line before its end.
    std::size_t next_after(const Packet& packet, std::size_t at) const {
        const std::size_t end = std::min(at + std::max(packet.end, packet.bth_at), run_.bytes.size());
        const std::size_t earliest = packet.icrc == IcrcStatus::good ? end : at + packet.bth_at;
        for (auto line = first_line_from(earliest); line != run_.lines.end() && line->offset < end; ++line) {
            if (starts_packet(line->offset)) return line->offset;
        }
        constexpr std::size_t max_padding = 18;
        const std::size_t trailer_end = std::min(end + max_padding + pasted_fcs_size + word_size_, run_.bytes.size());
        for (std::size_t next = end; next < trailer_end; ++next) {
            if (starts_packet(next) || (line_end_from(next) == next && starts_other_traffic(next))) return next;
        }
        return next_line_with_frame(trailer_end);
    }

    void explain_trailer(PastedPacket& pasted, std::size_t at) const {
        const auto packet = decode(pasted.link, pasted.bytes);
        constexpr std::size_t smallest_frame = 42;  // ARP, without padding
        const std::size_t end = packet ? packet->end : 0;
        if (end >= pasted.bytes.size() || (!packet && pasted.bytes.size() >= smallest_frame)) return;
        pasted.trailer = packet ? trailer_of(*packet, pasted.bytes) : Trailer::surplus;
        pasted.trailer_size = pasted.bytes.size() - end;
        pasted.trailer_line = std::prev(first_line_from(at + end + 1))->line;
    }

    Trailer trailer_of(const Packet& packet, Bytes frame) const {
        const auto is_zero = [](Bytes bytes) { return std::ranges::count(bytes, 0) == std::ssize(bytes); };
        const Bytes trailer = frame.subspan(packet.end);
        if (packet.is_infiniband() && trailer.size() == vcrc_size) return Trailer::vcrc;
        if (is_zero(trailer)) return Trailer::zeros;
        const std::size_t crc_size = packet.is_infiniband() ? vcrc_size : pasted_fcs_size;
        if (!packet.is_infiniband() && trailer.size() >= crc_size) {
            if (load_le(frame.last(crc_size)) == crc32_of(frame.first(frame.size() - crc_size))) return Trailer::fcs;
            if (word_size_ == 1 && is_zero(trailer.first(trailer.size() - crc_size))) return Trailer::wrong_fcs;
        }
        return word_size_ > 1 && trailer.size() < word_size_ + crc_size ? Trailer::rest_of_bus_word : Trailer::surplus;
    }

    const HexBytes& run_;
    std::optional<LinkType> link_;
    std::size_t word_size_;
};

}  // namespace

std::vector<PastedPacket> read_hex_dump(std::string_view text, std::optional<LinkType> link,
                                        std::size_t reversed_word_size) {
    std::vector<PastedPacket> packets;
    for (const HexBytes& run : read_hex_text(text, reversed_word_size))
        PacketSplitter{run, link, reversed_word_size}.split(packets);
    return packets;
}

std::optional<std::size_t> find_reversed_word_size(std::string_view text, std::optional<LinkType> link) {
    constexpr std::size_t widest_bus = 256;
    const auto is_rdma = [](const PastedPacket& pasted) {
        const auto packet = decode(pasted.link, pasted.bytes);
        return packet && (packet->icrc == IcrcStatus::good || !packet->is_infiniband());
    };
    for (std::size_t size = 2; size <= widest_bus; size *= 2) {
        if (std::ranges::any_of(read_hex_dump(text, link, size), is_rdma)) return size;
    }
    return std::nullopt;
}

}  // namespace rdmascope
