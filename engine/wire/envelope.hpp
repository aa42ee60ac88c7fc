// Everything around the transport bytes of a packet: link and network headers, and the CRCs.
#pragma once

#include "engine/wire/address.hpp"
#include "engine/wire/unwrap.hpp"

namespace rdmascope {

struct Envelope {
    Framing framing = Framing::roce_v2_ipv4;
    Mac source_mac{};
    Mac destination_mac{};
    Gid source;
    Gid destination;
    Lid source_lid{};
    Lid destination_lid{};
    std::uint8_t virtual_lane = 0;
    std::uint8_t service_level = 0;
    std::uint8_t traffic_class = 0;
    std::uint32_t flow_label = 0;
    std::uint8_t hop_limit = 64;
    std::uint16_t ip_identification = 0;
    std::uint16_t source_port = 0xC000;

    bool operator==(const Envelope&) const = default;
};

constexpr Framing roce_v2_for(const Gid& address) {
    return address.is_ipv4() ? Framing::roce_v2_ipv4 : Framing::roce_v2_ipv6;
}

/// How an envelope departs from a valid one. The decoder fills this in, the rules report it, the
/// endpoint drops the packet for it, and the builder can put it back, so a fault survives readdressing.
struct EnvelopeFaults {
    // What each length field claims, less the truth.
    std::int32_t lrh_length = 0;
    std::int32_t network_length = 0;
    std::int32_t udp_length = 0;

    std::optional<std::uint8_t> ip_version;
    std::optional<IpProtocol> grh_next_header;
    std::optional<std::uint8_t> ipv4_header_words;  ///< below the minimum of 5
    std::uint8_t link_version = 0;
    std::uint8_t ip_option_bytes = 0;
    bool wrong_ethertype = false;
    bool may_fragment = false;
    bool more_fragments = false;
    bool ports_swapped = false;

    // Each checksum, XOR the right one.
    std::uint16_t ipv4_checksum = 0;
    std::uint32_t icrc = 0;
    std::uint16_t vcrc = 0;

    bool any() const { return *this != EnvelopeFaults{}; }
    bool operator==(const EnvelopeFaults&) const = default;
};

constexpr LinkType link_type_of(Framing framing) {
    return Layout{framing}.is_infiniband() ? LinkType::infiniband : LinkType::ethernet;
}

/// Builds a frame in the caller's memory. The caller fills in transport(), and then calls seal().
class FrameBuilder {
public:
    /// Enough for a frame with any envelope and faults.
    static constexpr std::size_t room_for(std::size_t transport_size) { return transport_size + 384; }

    FrameBuilder(MutableBytes room, const Envelope& envelope, std::size_t transport_size,
                 const EnvelopeFaults& faults = {});

    MutableBytes transport() const { return room_.subspan(layout_.bth_at, transport_size_); }

    /// Adds the CRCs, and returns the frame, which starts the room.
    Bytes seal() const;

private:
    MutableBytes room_;
    Layout layout_;
    std::size_t transport_size_;
    std::uint32_t icrc_error_;
    std::uint16_t vcrc_error_;
};

/// A whole frame around `transport`, which is the bytes from the BTH through the padding.
ByteVector build_frame(const Envelope& envelope, Bytes transport, const EnvelopeFaults& faults = {});

}  // namespace rdmascope
