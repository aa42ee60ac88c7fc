// What tells one flow's packets from another's.
#pragma once

#include "engine/wire/packet.hpp"

namespace rdmascope {

inline std::uint64_t route_hash(const Address& from, const Address& to) {
    return from.hash() * 31 + (to.hash() >> 1);
}

/// The BTH names no source QP, so only a datagram's key has one.
struct FlowKey {
    Address source;
    Address destination;
    Qpn dest_qp{};
    std::optional<Qpn> source_qp;
    bool is_cnps = false;  ///< CNPs for a QP that has no flow

    static FlowKey of(const Packet& packet) {
        const bool is_datagram = packet.opcode.service == Service::ud;
        return {packet.source, packet.destination, packet.dest_qp,
                is_datagram ? std::optional{packet.get(Deth::source_qp).value_or(Qpn{})} : std::nullopt};
    }

    std::uint32_t hash() const {
        const std::uint64_t qps = raw(dest_qp) | std::uint64_t{raw(source_qp.value_or(Qpn{}))} << 24;
        return static_cast<std::uint32_t>((route_hash(source, destination) + qps) * 0x9E3779B97F4A7C15 >> 32);
    }

    /// The QPN differs most often, so it comes first.
    bool operator==(const FlowKey& other) const {
        return dest_qp == other.dest_qp && source == other.source && destination == other.destination &&
               source_qp == other.source_qp && is_cnps == other.is_cnps;
    }
};

}  // namespace rdmascope
