// The packets that a replay cannot send or expect.

#include "replay/planner/qp/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

bool is_handshake(CmKind kind) {
    return kind >= CmKind::req && kind <= CmKind::sidr_rep;
}

bool is_supported(Service service) {
    return service == Service::rc || service == Service::xrc || service == Service::uc || service == Service::ud;
}

}  // namespace

std::optional<std::string_view> why_left_out(const TracePacket& packet, std::optional<Service> of_connection,
                                             PeerKind peer) {
    const OpcodeInfo& opcode = packet.opcode();
    if (!packet.body.has_bth()) return std::nullopt;
    if (opcode.service == Service::cnp) {
        return packet.is_ours && of_connection
                   ? std::nullopt
                   : std::optional{"left out: CNPs from the peer, and CNPs for an unknown QP"};
    }
    const Service service = of_connection.value_or(opcode.service);
    if (!is_supported(service)) return "left out: RD, DC and vendor opcodes, which replay does not support";
    if (service == Service::xrc && peer == PeerKind::agent)
        return "left out: XRC, because Linux rxe has no XRC QPs and the agent creates none; the built-in endpoint has "
               "them";
    if (packet.is_cut() && packet.body.size() - packet.cut_off < opcode.payload_offset) {
        refuse(packet.frame, "the capture cut off part of its headers; capture with a larger snapshot length");
    }
    if (opcode.service != Service::ud || !is_management(packet.headers().dest_qp)) return std::nullopt;

    if (const auto mad = packet.body.mad(); mad && is_vendor_class((*mad)[MadHeader::management_class]))
        return std::nullopt;
    const auto message = packet.body.cm();
    if (!message || !is_handshake(message->kind) || !of_connection)
        return "left out: path migration, and MADs other than CM and the vendor classes";
    return std::nullopt;
}

}  // namespace rdmascope::replay
