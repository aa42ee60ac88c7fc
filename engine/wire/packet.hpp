// An RDMA packet, decoded as far as its bytes allow. Decoding keeps no state and allocates nothing.
#pragma once

#include "engine/wire/checksums.hpp"
#include "engine/wire/envelope.hpp"
#include "engine/wire/opcode.hpp"

namespace rdmascope {

enum class IcrcStatus : std::uint8_t { unchecked, good, bad };

/// It borrows the frame's bytes. Offsets count from the start of the frame.
struct Packet : Layout {
    Bytes frame;
    std::optional<std::size_t> ethernet_at;
    std::size_t end = 0;  ///< just after the ICRC; beyond the frame if the capture cut it
    Address source;
    Address destination;
    Segment segment;
    std::uint16_t source_port = 0;
    std::uint8_t traffic_class = 0;        ///< DSCP and ECN
    std::optional<std::uint8_t> priority;  ///< of its VLAN tag, or its service level on InfiniBand
    EnvelopeFaults faults;
    IcrcStatus icrc = IcrcStatus::unchecked;

    /// Equal for copies of one frame, whatever a switch did to their MACs, tags and TTL.
    std::uint64_t fingerprint = 0;

    /// False if the packet or the capture ends within the BTH. The rest is then zero.
    bool has_bth = false;
    OpcodeInfo opcode;
    Qpn dest_qp{};
    Psn psn;
    PKey pkey{};
    std::uint8_t pad_count = 0;
    bool ack_request = false;

    bool is_cut() const { return end > frame.size(); }
    std::size_t icrc_at() const { return bth_at + transport_length(); }

    /// From the BTH through the pad bytes, as sent.
    std::size_t transport_length() const { return std::max(end, bth_at + icrc_size) - bth_at - icrc_size; }

    /// What the capture holds of those bytes.
    Bytes transport() const { return clip(frame, bth_at, transport_length()); }

    bool headers_fit() const { return transport_length() >= opcode.payload_offset; }
    bool pad_fits() const { return transport_length() >= opcode.payload_offset + std::size_t{pad_count}; }
    std::size_t payload_at() const { return bth_at + opcode.payload_offset; }

    /// As sent, without the pad bytes.
    std::uint32_t payload_length() const {
        return pad_fits() ? static_cast<std::uint32_t>(transport_length() - opcode.payload_offset - pad_count) : 0;
    }

    /// What the capture holds of the payload.
    Bytes payload() const { return clip(frame, payload_at(), payload_length()); }

    /// The BTH or an extension header, if the opcode has it and the capture holds it.
    template <typename Header>
    [[gnu::always_inline]] std::optional<View<Header>> header() const {
        if (!std::is_same_v<Header, Bth> && !opcode.has<Header>()) return std::nullopt;
        return View<Header>::at(transport(), offset_of<Header>());
    }

    /// One field of such a header.
    template <typename Header, typename Value>
    [[gnu::always_inline]] std::optional<Value> get(const Field<Header, Value>& field) const {
        const auto view = header<Header>();
        return view ? std::optional{(*view)[field]} : std::nullopt;
    }

    /// Where that field lies in the frame.
    template <typename Header, typename Value>
    ByteRange place_of(const Field<Header, Value>& field) const {
        return field.within(bth_at + offset_of<Header>());
    }

    bool is_mad() const { return has_bth && opcode.service == Service::ud && is_management(dest_qp); }

    /// The syndrome of a response. A READ Response Middle has none, and counts as an ACK.
    Syndrome syndrome() const { return get(Aeth::syndrome).value_or(Syndrome::ack_without_credits); }

    Envelope envelope() const;

private:
    template <typename Header>
    std::size_t offset_of() const {
        return std::is_same_v<Header, Bth> ? 0 : opcode.offset_of<Header>();
    }
};

/// Nothing if the frame holds no RDMA. A malformed packet is still a packet. The link header is at `start`.
std::optional<Packet> decode(const Frame& frame, std::size_t start = 0);

inline std::optional<Packet> decode(LinkType link, Bytes bytes) {
    return decode(Frame{.link = link, .bytes = bytes});
}

}  // namespace rdmascope
