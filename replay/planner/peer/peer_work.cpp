#include "replay/planner/peer/peer_work.hpp"

#include "engine/wire/conformance.hpp"

namespace rdmascope::replay {
namespace {

/// One copy of each request, an undamaged one if there is any.
std::map<RelativePsn, const QpPacket*> best_copies(const QpTrace& qp) {
    std::map<RelativePsn, const QpPacket*> copies;
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, peers)) continue;
        const QpPacket*& best = copies.try_emplace(copies.end(), packet.psn)->second;
        if (best == nullptr || (best->has_faults() && !packet.has_faults())) best = &packet;
    }
    return copies;
}

PeerSend start_message(const QpTrace& qp, const QpPacket& packet) {
    const Headers& headers = packet.headers();
    const SendRequest request{.id = packet.frame,
                              .operation = packet.opcode().operation,
                              .local = {.length = packet.opcode().is_atomic() ? atomic_size : headers.length},
                              .remote_address = headers.address,
                              .remote_key = headers.key,
                              .swap_or_add = headers.swap_or_add,
                              .compare = headers.compare,
                              .flush_selectivity = headers.flush_selectivity,
                              .flush_placement = headers.flush_placement,
                              .remote_qp = headers.dest_qp,
                              .qkey = headers.qkey,
                              .srq = headers.srq};
    return {.psn = packet.psn, .command = {qp.id, request}};
}

void add_packet(PostSend& send, const QpPacket& packet) {
    const Headers& headers = packet.headers();
    append(send.data, packet.body.payload());
    send.request.solicited = headers.solicited;
    if (packet.opcode().has<Immdt>()) send.request.immediate = headers.immediate;
    if (packet.opcode().has<Ieth>()) send.request.invalidate = headers.invalidate;
    if (send.request.operation == Operation::send)
        send.request.local.length = send.data.size() + (packet.opcode().ends_message() ? 0 : 1);
}

/// The NAK with which the peer refused a SEND, if it is that for a receive buffer that is too small.
const QpPacket* overflow_nak(const QpTrace& qp) {
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is(Role::response, peers) || !packet.is_answer(Answer::fatal_nak)) continue;
        const Syndrome syndrome = without_reserved_bit(packet.headers().syndrome);
        // The specification asks for the first. Linux sends the second.
        const bool fits = syndrome == Syndrome::invalid_request || syndrome == Syndrome::remote_operational_error;
        if (fits) return &packet;
    }
    return nullptr;
}

/// This includes SENDs that the peer refused. The target may accept them, and must then have room for them.
std::uint64_t largest_send(const QpTrace& qp) {
    std::vector<const QpPacket*> copies;
    std::uint64_t largest = 0;
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, ours) || packet.opcode().operation != Operation::send) continue;
        largest = std::max<std::uint64_t>(largest, packet.body.payload().size());
        if (packet.opcode().position != Position::only) copies.push_back(&packet);
    }
    // Of each PSN, the copy that is executed counts, or else the first.
    std::ranges::stable_sort(copies, {}, [](const QpPacket* it) { return std::pair{it->psn, !it->is_executed}; });
    copies.erase(std::ranges::unique(copies, {}, &QpPacket::psn).begin(), copies.end());
    for (std::uint64_t length = 0; const QpPacket* packet : copies) {
        length = (packet->opcode().starts_message() ? 0 : length) + packet->body.payload().size();
        largest = std::max(largest, length);
    }
    return largest;
}

}  // namespace

std::vector<PeerSend> peer_sends(const QpTrace& qp, Remarks& remarks) {
    std::vector<PeerSend> sends;
    std::optional<Operation> open;
    RelativePsn next = qp.first_psn_of(peers);
    for (const auto& [psn, packet] : best_copies(qp)) {
        if (psn < next) continue;  // a READ that resumes partway
        if (psn > next) refuse(packet->frame, "the capture missed the packet with the PSN before it");
        const bool cannot_be_posted = packet->is_malformed && packet->opcode().service != Service::ud;
        if (cannot_be_posted || !may_follow(open, packet->opcode())) refuse_malformed(packet->frame);
        if (!open) sends.push_back(start_message(qp, *packet));
        add_packet(sends.back().command, *packet);
        open = packet->opcode().ends_message() ? std::nullopt : std::optional{packet->opcode().operation};
        sends.back().end = next = qp.end_of(*packet);
    }
    if (open) {
        PeerSend& last = sends.back();
        last.end = last.psn + packets_in(static_cast<std::uint32_t>(last.command.request.local.length), qp.channel.mtu);
        remarks.add("filled with zeros: the rest of a message from the peer, of which the capture has only the start",
                    last.command.request.id);
    }
    return sends;
}

PeerReceives peer_receives(const QpTrace& qp, std::optional<std::uint32_t> ud_receive_size, Remarks& remarks) {
    const bool is_datagram = qp.channel.service == Service::ud;
    const QpPacket* overflow = overflow_nak(qp);
    const std::uint64_t largest = largest_send(qp);
    PeerReceives receives{.usual_size = is_datagram ? ud_receive_size.value_or(largest + ud_slot_size) : largest};
    const QpPacket* current = nullptr;
    std::uint64_t length = 0;
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is_executed) continue;
        if (packet.opcode().takes_receive()) {
            ++receives.count;
            current = &packet;
            length = 0;
        }
        if (packet.opcode().operation != Operation::send) continue;
        length += packet.body.payload().size();
        const bool is_valid = !packet.is_malformed && packet.body.payload().size() <= bytes_in(qp.channel.mtu);
        if (overflow == nullptr || packet.psn != overflow->psn || !is_valid || length == 0) continue;
        receives.refused = current;
        receives.refused_size = length - 1;
    }
    if (overflow != nullptr && receives.refused != nullptr) {
        remarks.add(
            "the peer refused this SEND, so the target gets a receive buffer that is too small for it; use a smaller "
            "--path-mtu to test the other possible cause",
            receives.refused->frame);
        if (without_reserved_bit(overflow->headers().syndrome) != Syndrome::invalid_request)
            remarks.add("the peer sent NAK 0x63 for it, as Linux does, so a conforming target diverges with NAK 0x61",
                        overflow->frame);
    }
    return receives;
}

}  // namespace rdmascope::replay
