#include "replay/planner/stream/sequence.hpp"

#include <limits>

#include "engine/analysis/flow/psn_jump.hpp"
#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

constexpr RelativePsn no_psn = std::numeric_limits<RelativePsn>::max();

/// A CM message states the first PSN that its sender expects to receive.
std::optional<Psn> agreed_start(const QpTrace& qp, bool requester) {
    for (const CmKind kind : {CmKind::req, CmKind::rep}) {
        const QpPacket* packet = qp.find_cm(kind, !requester);
        const auto message = packet != nullptr ? packet->body.cm() : std::nullopt;
        if (message) return kind == CmKind::req ? message->get(CmReq::starting_psn) : message->get(CmRep::starting_psn);
    }
    return std::nullopt;
}

/// A requester whose PSN jumps back, as when it wraps too early, does not move the start of its sequence.
bool may_start_sequence(const QpTrace& qp, const QpPacket& packet, bool requester) {
    if (!packet.is_in_sequence_of(requester)) return false;
    if (qp.summary == nullptr) return true;
    const auto& violation = qp.summary->violation;
    return !violation || violation->finding.rule != &rules::psn_jump || packet.frame < violation->finding.frame;
}

/// The start of the first message that the capture has from its beginning, or an earlier PSN that a NAK names.
RelativePsn first_replayable_psn(const QpTrace& qp, bool requester) {
    RelativePsn first_request = no_psn;
    RelativePsn first_message = no_psn;
    RelativePsn first_nak = no_psn;
    std::set<RelativePsn> asked_for;
    for (const QpPacket& packet : qp.packets) {
        if (!may_start_sequence(qp, packet, requester)) continue;
        if (packet.role == Role::request) first_request = std::min(first_request, packet.psn);
        if (packet.role == Role::request && packet.opcode().starts_message())
            first_message = std::min(first_message, packet.psn);
        if (packet.is_answer(Answer::fatal_nak)) first_nak = std::min(first_nak, packet.psn);
        if (packet.is_answer(Answer::sequence_nak) && packet.psn < first_message) asked_for.insert(packet.psn);
    }
    // The target would refuse a message without its First, where the peer only asked for a retransmission.
    for (const QpPacket& packet : qp.packets) {
        if (asked_for.empty()) break;
        if (packet.is(Role::request, requester) && !packet.opcode().starts_message()) asked_for.erase(packet.psn);
    }
    if (!asked_for.empty()) first_nak = std::min(first_nak, *asked_for.begin());
    return requester && first_request != no_psn ? std::min(first_message, first_nak) : first_message;
}

/// The first request of the capture may ask for the rest of a READ. For the target that is a whole READ, so a response
/// to the earlier one must start it.
void start_read_at(RelativePsn origin, QpTrace& qp, bool requester) {
    for (QpPacket& packet : qp.packets) {
        if (packet.is(Role::response, !requester) && packet.psn == origin && packet.is_valid() &&
            packet.opcode().operation == Operation::read_response && !packet.opcode().starts_message())
            set_starts_read(packet, true);
    }
}

}  // namespace

void SequenceNumbering::find_origin(QpTrace& stretch, Remarks& remarks) {
    const auto is_in_sequence = [&](const QpPacket& packet) { return packet.is_in_sequence_of(requester_); };
    const auto first = std::ranges::find_if(stretch.packets, is_in_sequence);
    if (first == stretch.packets.end()) return;
    if (agreed_start_) {
        origin_ = first->psn - (first->headers().psn - *agreed_start_);
        return;
    }
    const RelativePsn origin = first_replayable_psn(stretch, requester_);
    std::erase_if(stretch.packets, [&](const QpPacket& packet) {
        const bool is_early =
            packet.psn < origin &&
            (origin == no_psn ? is_in_sequence(packet) : may_start_sequence(stretch, packet, requester_));
        if (is_early)
            remarks.add("left out: packets of a message that began before the capture, and the responses to them",
                        packet.frame);
        return is_early;
    });
    const auto last = std::find_if(stretch.packets.rbegin(), stretch.packets.rend(), is_in_sequence);
    if (last == stretch.packets.rend()) return;
    origin_ = origin;
    if (stretch.facts.may_lack_packets) start_read_at(origin, stretch, requester_);
    (requester_ ? stretch.channel.our_start : stretch.channel.peer_start) = last->headers().psn - (last->psn - origin);
}

void SequenceNumbering::enter(QpTrace& stretch, std::optional<RelativePsn> end, Remarks& remarks) {
    if (!has_begun() && stretch.has_cm()) agreed_start_ = agreed_start(stretch, requester_);
    if (!origin_) find_origin(stretch, remarks);
    const RelativePsn first = stretch.first_psns.at(requester_ ? 1 : 0) = next_;
    if (origin_ && end) next_ = *end - *origin_;
    if (!stretch.is_last) stretch.end_psns.at(requester_ ? 1 : 0) = next_;
    if (!origin_) return;
    for (QpPacket& packet : stretch.packets) {
        if (packet.is_in_sequence_of(requester_)) packet.psn -= *origin_ + first;
    }
}

void SequenceNumbering::leave(QpTrace& stretch) const {
    const RelativePsn first = stretch.first_psn_of(requester_);
    for (QpPacket& packet : stretch.packets) {
        if (packet.is_in_sequence_of(requester_)) packet.psn += first;
    }
}

}  // namespace rdmascope::replay
