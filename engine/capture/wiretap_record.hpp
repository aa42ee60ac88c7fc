// A libwiretap record as a Frame. The reader and the Wireshark plugin share this, so both hand the
// analyser the same thing.
#pragma once

#include "engine/capture/wiretap_compat.hpp"
#include "engine/wire/checksums.hpp"
#include "engine/wire/other_traffic.hpp"

namespace rdmascope {

inline LinkType link_type_of_erf(unsigned record_type) {
    switch (record_type & 0x7FU) {
        case 2:  // Ethernet, and its variants with colour and hash fields
        case 11:
        case 16:
        case 20: return LinkType::ethernet;
        case 21: return LinkType::infiniband;
        case 22:
        case 23: return LinkType::ip;
        default: return LinkType::other;
    }
}

inline LinkType link_type_of(const wtap_rec& record) {
    if (record.rec_type != REC_TYPE_PACKET) return LinkType::other;
    const wtap_packet_header& header = record.rec_header.packet_header;
    switch (header.pkt_encap) {
        case WTAP_ENCAP_ETHERNET: return LinkType::ethernet;
        case WTAP_ENCAP_SLL: return LinkType::linux_cooked;
        case WTAP_ENCAP_SLL2: return LinkType::linux_cooked2;
        case WTAP_ENCAP_RAW_IP:
        case WTAP_ENCAP_RAW_IP4:
        case WTAP_ENCAP_RAW_IP6: return LinkType::ip;
        case WTAP_ENCAP_INFINIBAND: return LinkType::infiniband;
        case WTAP_ENCAP_ERF: return link_type_of_erf(header.pseudo_header.erf.phdr.type);
        default: return LinkType::other;
    }
}

inline bool fits_infiniband(Bytes captured, std::size_t size_as_sent) {
    const auto lrh = View<Lrh>::at(captured);
    if (!lrh) return false;
    const std::size_t size = std::size_t{4} * (*lrh)[Lrh::packet_words];
    return size == size_as_sent || size + vcrc_size == size_as_sent || looks_like_infiniband(captured);
}

/// `data` must hold the record's captured length.
inline Frame frame_of(const wtap_rec& record, const Byte* data, FrameNumber number) {
    // A damaged file can hold any time, and differences between two must not overflow.
    const std::chrono::seconds seconds{std::clamp<std::int64_t>(record.ts.secs, 0, UINT32_MAX)};
    Frame frame{.number = number,
                .time = seconds + Duration{std::clamp(record.ts.nsecs, 0, 999'999'999)},
                .link = link_type_of(record)};
    const wtap_packet_header& header = record.rec_header.packet_header;
    // libwiretap reads a pcapng interface of link type 247, but does not say which unknown type an interface has.
    if (record.rec_type == REC_TYPE_PACKET && header.pkt_encap == WTAP_ENCAP_UNKNOWN &&
        fits_infiniband({data, header.caplen}, header.len))
        frame.link = LinkType::infiniband;
    if (frame.link != LinkType::other) {
        frame.bytes = {data, header.caplen};
        frame.cut_off = header.len - std::min(header.len, header.caplen);
    }
    return frame;
}

}  // namespace rdmascope
