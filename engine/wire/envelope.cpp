#include "engine/wire/envelope.hpp"

#include <utility>

#include "engine/wire/checksums.hpp"

namespace rdmascope {
namespace {

std::uint16_t length_field(std::size_t length, std::int32_t error) {
    return static_cast<std::uint16_t>(static_cast<std::int64_t>(length) + error);
}

/// Appends headers in wire order. `rest` is always the length after the header, through the ICRC.
class HeaderWriter {
public:
    HeaderWriter(MutableBytes room, const Envelope& envelope, const EnvelopeFaults& faults)
        : room_{room}, envelope_{envelope}, faults_{faults} {}

    Layout write(std::size_t rest) && {
        Layout layout{envelope_.framing};
        if (layout.is_infiniband()) {
            add_lrh(rest + (layout.framing == Framing::ib_global ? Grh::size : 0));
        } else {
            add_ethernet();
        }
        layout.network_at = size_;
        switch (layout.framing) {
            case Framing::roce_v2_ipv4: add_ipv4(Udp::size + rest); break;
            case Framing::roce_v2_ipv6: add_ipv6(Udp::size + rest); break;
            case Framing::roce_v1:
            case Framing::ib_global: add_grh(rest, faults_.grh_next_header.value_or(IpProtocol::bth)); break;
            case Framing::ib_local: break;
        }
        if (layout.is_roce_v2()) add_udp(rest);
        layout.bth_at = size_;
        return layout;
    }

private:
    MutableBytes append_bytes(std::size_t count, Byte value) {
        if (count > room_.size() - size_) throw std::out_of_range{"no room for the header"};
        const MutableBytes bytes = room_.subspan(std::exchange(size_, size_ + count), count);
        std::fill(bytes.begin(), bytes.end(), value);
        return bytes;
    }

    template <typename Header>
    Editor<Header> append() {
        return Editor<Header>{append_bytes(Header::size, 0)};
    }

    void add_ethernet() {
        const bool ipv4 = (envelope_.framing == Framing::roce_v2_ipv4) != faults_.wrong_ethertype;
        const EtherType ip = ipv4 ? EtherType::ipv4 : EtherType::ipv6;
        append<Ethernet>()
            .set(Ethernet::destination, envelope_.destination_mac)
            .set(Ethernet::source, envelope_.source_mac)
            .set(Ethernet::type, envelope_.framing == Framing::roce_v1 ? EtherType::roce_v1 : ip);
    }

    void add_lrh(std::size_t rest) {
        append<Lrh>()
            .set(Lrh::virtual_lane, envelope_.virtual_lane)
            .set(Lrh::link_version, faults_.link_version)
            .set(Lrh::service_level, envelope_.service_level)
            .set(Lrh::next_header, envelope_.framing == Framing::ib_global ? LinkNextHeader::grh : LinkNextHeader::bth)
            .set(Lrh::destination, envelope_.destination_lid)
            .set(Lrh::packet_words, length_field(Lrh::size + rest, faults_.lrh_length) / 4)
            .set(Lrh::source, envelope_.source_lid);
    }

    void add_ipv4(std::size_t rest) {
        constexpr std::size_t max_size = 60;
        constexpr Byte no_operation = 1;
        const std::size_t at = size_;
        const std::size_t size = std::min(max_size, Ipv4::size + faults_.ip_option_bytes);
        append<Ipv4>()
            .set(Ipv4::version, faults_.ip_version.value_or(4))
            .set(Ipv4::header_words, faults_.ipv4_header_words.value_or(size / 4))
            .set(Ipv4::traffic_class, envelope_.traffic_class)
            .set(Ipv4::total_length, length_field(size + rest, faults_.network_length))
            .set(Ipv4::identification, envelope_.ip_identification)
            .set(Ipv4::dont_fragment, !faults_.may_fragment)
            .set(Ipv4::more_fragments, faults_.more_fragments)
            .set(Ipv4::ttl, envelope_.hop_limit)
            .set(Ipv4::protocol, IpProtocol::udp)
            .set(Ipv4::source, envelope_.source.ipv4())
            .set(Ipv4::destination, envelope_.destination.ipv4());
        append_bytes(size - Ipv4::size, no_operation);
        Editor<Ipv4>{room_, at}.set(Ipv4::checksum, ipv4_checksum_of(room_.subspan(at, size)) ^ faults_.ipv4_checksum);
    }

    void add_ipv6(std::size_t rest) {
        const std::size_t units = (faults_.ip_option_bytes + Ipv6Extension::size - 1) / Ipv6Extension::size;
        if (faults_.more_fragments) {
            add_grh(Ipv6Extension::size + rest, IpProtocol::fragment);
            append<Ipv6Extension>()
                .set(Ipv6Extension::next_header, IpProtocol::udp)
                .set(Ipv6Extension::more_fragments, true);
        } else if (units > 0) {
            add_grh(units * Ipv6Extension::size + rest, IpProtocol::destination_options);
            append<Ipv6Extension>()
                .set(Ipv6Extension::next_header, IpProtocol::udp)
                .set(Ipv6Extension::extra_units, static_cast<std::uint8_t>(units - 1));
            append_bytes((units - 1) * Ipv6Extension::size, 0);
        } else {
            add_grh(rest, IpProtocol::udp);
        }
    }

    void add_grh(std::size_t rest, IpProtocol next) {
        append<Grh>()
            .set(Grh::version, faults_.ip_version.value_or(6))
            .set(Grh::traffic_class, envelope_.traffic_class)
            .set(Grh::flow_label, envelope_.flow_label)
            .set(Grh::payload_length, length_field(rest, faults_.network_length))
            .set(Grh::next_header, next)
            .set(Grh::hop_limit, envelope_.hop_limit)
            .set(Grh::source, envelope_.source.bytes)
            .set(Grh::destination, envelope_.destination.bytes);
    }

    void add_udp(std::size_t rest) {
        append<Udp>()
            .set(faults_.ports_swapped ? Udp::destination_port : Udp::source_port, envelope_.source_port)
            .set(faults_.ports_swapped ? Udp::source_port : Udp::destination_port, roce_v2_port)
            .set(Udp::length, length_field(Udp::size + rest, faults_.udp_length));
    }

    MutableBytes room_;
    std::size_t size_ = 0;
    const Envelope& envelope_;
    const EnvelopeFaults& faults_;
};

}  // namespace

[[gnu::flatten]] FrameBuilder::FrameBuilder(MutableBytes room, const Envelope& envelope, std::size_t transport_size,
                                            const EnvelopeFaults& faults)
    : room_{room},
      layout_{HeaderWriter{room, envelope, faults}.write(transport_size + icrc_size)},
      transport_size_{transport_size},
      icrc_error_{faults.icrc},
      vcrc_error_{faults.vcrc} {
    if (room.size() - layout_.bth_at < transport_size + icrc_size + vcrc_size)
        throw std::out_of_range{"no room for the frame"};
}

Bytes FrameBuilder::seal() const {
    const std::size_t icrc_at = layout_.bth_at + transport_size_;
    const std::uint32_t icrc = transport_size_ >= Bth::size ? icrc_of(room_, layout_, icrc_at) : 0;
    store_le(room_.subspan(icrc_at, icrc_size), icrc ^ icrc_error_);
    const Bytes packet = room_.first(icrc_at + icrc_size);
    if (!layout_.is_infiniband()) return packet;
    store_le(room_.subspan(packet.size(), vcrc_size), vcrc_of(packet) ^ vcrc_error_);
    return room_.first(packet.size() + vcrc_size);
}

ByteVector build_frame(const Envelope& envelope, Bytes transport, const EnvelopeFaults& faults) {
    ByteVector frame(FrameBuilder::room_for(transport.size()));
    const FrameBuilder builder{frame, envelope, transport.size(), faults};
    copy_bytes(transport, builder.transport());
    frame.resize(builder.seal().size());
    return frame;
}

}  // namespace rdmascope
