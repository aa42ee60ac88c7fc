#include "engine/analysis/stream/exchange.hpp"

namespace rdmascope {

Request Request::of(const Observed& on) {
    const Packet& packet = on.packet;
    Request request{{on.frame, on.time}, {on.frame, on.time}, on.time};
    request.psn = packet.psn;
    request.bth_at = static_cast<std::uint16_t>(packet.bth_at);
    request.opcode = packet.opcode.code;
    request.ack_request = packet.ack_request;
    request.length = request.is_fetch() ? 0 : packet.payload_length();
    if (const auto reth = packet.header<Reth>()) {
        request.address = (*reth)[Reth::address];
        request.key = (*reth)[Reth::key];
        if (request.is_read()) request.length = (*reth)[Reth::length];
    } else if (const auto atomic = packet.header<AtomicEth>()) {
        request.address = (*atomic)[AtomicEth::address];
        request.key = (*atomic)[AtomicEth::key];
    } else {
        request.is_cut = request.has_key();
    }
    return request;
}

Response Response::of(const Observed& on) {
    const Packet& packet = on.packet;
    return {{on.frame, on.time},
            packet.get(AtomicAckEth::original),
            packet.get(Aeth::msn),
            packet.payload_length(),
            static_cast<std::uint32_t>(packet.bth_at),
            packet.psn,
            packet.opcode.code,
            packet.syndrome()};
}

}  // namespace rdmascope
