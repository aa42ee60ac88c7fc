#include "engine/analysis/scoreboard/packets.hpp"

namespace rdmascope {

Request Request::of(const Observed& on) {
    const Packet& packet = on.packet;
    const Moment now{on.frame, on.time};
    Request request{now, now, now};
    request.wire_psn = packet.psn;
    request.bth_at = static_cast<std::uint16_t>(packet.bth_at);
    request.opcode = packet.opcode.code;
    request.ack_request = packet.ack_request;
    request.length = request.is_rd_atomic() ? 0 : packet.payload_length();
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
    Response response{{on.frame, on.time}};
    response.original = packet.get(AtomicAckEth::original);
    response.msn = packet.get(Aeth::msn);
    response.length = packet.payload_length();
    response.wire_psn = packet.psn;
    response.bth_at = static_cast<std::uint16_t>(packet.bth_at);
    response.opcode = packet.opcode.code;
    response.syndrome = packet.syndrome();
    response.is_cut = !response.has_data() && !response.msn;
    return response;
}

}  // namespace rdmascope
