#include "engine/wire/sflow.hpp"

namespace rdmascope {
namespace {

constexpr std::size_t xdr_word = 4;

enum class SampleFormat : std::uint32_t { flow = 1, counters, expanded_flow, expanded_counters, discard };
enum class AgentAddress : std::uint32_t { unknown, ipv4, ipv6 };
enum class HeaderProtocol : std::uint32_t { ethernet = 1, ipv4 = 11, ipv6 = 12 };

struct SflowStart {
    static constexpr std::size_t size = 8;
    static constexpr Field<SflowStart, std::uint32_t> version{"version", 0, 32};
    static constexpr Field<SflowStart, AgentAddress> address_type{"agent address type", 4, 32};
};

/// After the agent's address.
struct SflowCounts {
    static constexpr std::size_t size = 16;
    static constexpr Field<SflowCounts, std::uint32_t> samples{"samples", 12, 32};
};

/// Before each sample, and each record of a sample.
struct SflowItem {
    static constexpr std::size_t size = 8;
    static constexpr std::uint32_t packet_header = 1;
    static constexpr Field<SflowItem, std::uint32_t> format{"enterprise and format", 0, 32};
    static constexpr Field<SflowItem, std::size_t> length{"length", 4, 32};
};

struct SampledHeader {
    static constexpr std::size_t size = 16;
    static constexpr Field<SampledHeader, HeaderProtocol> protocol{"protocol", 0, 32};
    static constexpr Field<SampledHeader, std::size_t> frame_length{"frame length", 4, 32};
    static constexpr Field<SampledHeader, std::size_t> stripped{"stripped", 8, 32};
    static constexpr Field<SampledHeader, std::size_t> length{"header length", 12, 32};
};

std::size_t end_of(View<SflowItem> item, std::size_t at) {
    return at + SflowItem::size + (item[SflowItem::length] + xdr_word - 1) / xdr_word * xdr_word;
}

LinkType link_type_of(HeaderProtocol protocol) {
    if (protocol == HeaderProtocol::ethernet) return LinkType::ethernet;
    return protocol == HeaderProtocol::ipv4 || protocol == HeaderProtocol::ipv6 ? LinkType::ip : LinkType::other;
}

/// `frame` ends where the record does.
std::optional<SflowSample> read_sampled_header(Frame frame, std::size_t at, std::uint32_t rate) {
    const auto header = View<SampledHeader>::at(frame.bytes, at);
    if (!header) return std::nullopt;
    const std::size_t start = at + SampledHeader::size;
    frame.link = link_type_of((*header)[SampledHeader::protocol]);
    frame.bytes = clip(frame.bytes, 0, start + (*header)[SampledHeader::length]);
    const std::size_t accounted_for = frame.bytes.size() - start + (*header)[SampledHeader::stripped];
    frame.cut_off = std::max((*header)[SampledHeader::frame_length], accounted_for) - accounted_for;
    return SflowSample{frame, start, rate};
}

/// `frame` ends where the sample does.
std::optional<SflowSample> read_sample(Frame frame, std::size_t at, SampleFormat format) {
    if (format != SampleFormat::flow && format != SampleFormat::expanded_flow && format != SampleFormat::discard)
        return std::nullopt;
    const bool is_expanded = format == SampleFormat::expanded_flow;
    const Bytes rate = clip(frame.bytes, at + xdr_word * (is_expanded ? 3 : 2), xdr_word);
    at += xdr_word * (is_expanded ? 11 : 8);
    while (const auto record = View<SflowItem>::at(frame.bytes, at)) {
        if ((*record)[SflowItem::format] == SflowItem::packet_header) {
            frame.bytes = clip(frame.bytes, 0, end_of(*record, at));
            return read_sampled_header(frame, at + SflowItem::size,
                                       format == SampleFormat::discard ? 0 : static_cast<std::uint32_t>(load_be(rate)));
        }
        at = end_of(*record, at);
    }
    return std::nullopt;
}

SflowDatagram read_samples(Frame frame, Bytes bytes, std::size_t at, std::uint32_t count) {
    SflowDatagram datagram;
    for (; count > 0; --count) {
        const auto item = View<SflowItem>::at(bytes, at);
        if (!item) break;
        const SampleFormat format{(*item)[SflowItem::format]};
        const std::size_t end = end_of(*item, at);
        frame.bytes = clip(bytes, 0, end);
        if (format == SampleFormat::counters || format == SampleFormat::expanded_counters) {
            datagram.unread.push_back({Content::sflow_counters});
        } else if (const auto sample = read_sample(frame, at + SflowItem::size, format)) {
            datagram.samples.push_back(*sample);
        } else {
            datagram.unread.push_back({end > bytes.size() ? Content::cut_in_headers : Content::unknown_sflow});
        }
        at = end;
    }
    // The count of a damaged datagram can be anything, but no datagram has room for more samples than this.
    constexpr std::uint32_t max_samples = UINT16_MAX / 64;
    datagram.unread.insert(datagram.unread.end(), std::min(count, max_samples), {Content::cut_in_headers});
    return datagram;
}

}  // namespace

std::optional<SflowDatagram> read_sflow(const Frame& frame, const Innermost& innermost) {
    const Unwrapped& found = innermost.found;
    const auto start = View<SflowStart>::at(innermost.rest);
    if (innermost.kind.content != Content::udp || !start) return std::nullopt;
    const std::uint32_t version = (*start)[SflowStart::version];
    const AgentAddress address = (*start)[SflowStart::address_type];
    const bool has_address = address == AgentAddress::ipv4 || address == AgentAddress::ipv6;

    // Collectors often listen on other ports. There the first eight bytes must be those of version 5.
    if (peek(clip(found.bytes, found.layout.udp_at()), Udp::destination_port) != sflow_port) {
        if (version != 5 || !has_address) return std::nullopt;
    } else if (version > 5 || address > AgentAddress::ipv6) {
        return std::nullopt;
    }
    if (version != 5) return SflowDatagram{.unread = {{Content::unknown_sflow}}};

    const std::size_t address_size = address == AgentAddress::ipv6 ? 16 : has_address ? 4 : 0;
    const std::size_t counts_at = found.layout.bth_at + SflowStart::size + address_size;
    const Bytes bytes = clip(found.bytes, 0, found.layout.bth_at + innermost.rest.size());
    const auto counts = View<SflowCounts>::at(bytes, counts_at);
    if (!counts) return SflowDatagram{.unread = {{Content::cut_in_headers}}};
    return read_samples(frame, bytes, counts_at + SflowCounts::size, (*counts)[SflowCounts::samples]);
}

std::vector<Packet> sampled_packets(const Frame& frame) {
    std::vector<Packet> packets;
    const auto datagram = read_sflow(frame, find_innermost(frame.link, frame.bytes));
    if (!datagram) return packets;
    for (const SflowSample& sample : datagram->samples) {
        if (const auto packet = decode(sample.frame, sample.start)) packets.push_back(*packet);
    }
    return packets;
}

}  // namespace rdmascope
