#include "engine/analysis/flow_checks.hpp"

#include "engine/analysis/rules/connection_rules.hpp"
#include "engine/analysis/rules/recovery_rules.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope {

void check_source_port(Flow& flow, const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    const Traffic& traffic = flow.traffic;
    if (!packet.is_roce_v2() || !traffic.source_port || traffic.source_port == packet.source_port ||
        flow.source_port_changed)
        return;
    flow.source_port_changed = true;
    out.push_back(make_finding(rules::udp_source_port, on,
                               {.place = Udp::source_port.within(packet.udp_at()),
                                .seen = packet.source_port,
                                .expected = traffic.source_port,
                                .related = traffic.first.frame}));
}

void check_pkey(const Flow& flow, const Observed& on, std::vector<Finding>& out) {
    const PKey pkey = on.packet.pkey;
    if (!flow.peer_pkey || !is_valid(pkey) || pkeys_match(pkey, *flow.peer_pkey)) return;
    out.push_back(make_finding(rules::pkey_mismatch, on,
                               {.place = on.packet.place_of(Bth::pkey),
                                .seen = raw(pkey),
                                .expected = raw(*flow.peer_pkey),
                                .related = flow.peer_pkey_frame}));
}

const Rule* count_nak(ResponseSide& side, Response& nak) {
    Naks& naks = side.naks;
    switch (nak.answer()) {
        case Answer::rnr_nak:
            if (naks.not_ready++ == 0) naks.first_not_ready = nak.frame;
            naks.not_ready_syndrome = nak.syndrome;
            side.not_ready_at = nak.psn;
            return &rules::rnr_nak;
        case Answer::sequence_nak:
            nak.follows_rnr_nak = side.not_ready_at == nak.psn;
            if (nak.follows_rnr_nak) return nullptr;
            ++naks.sequence;
            return &rules::sequence_nak;
        case Answer::fatal_nak:
            if (naks.fatal++ == 0) {
                naks.first_fatal = nak.frame;
                naks.fatal_syndrome = nak.syndrome;
            }
            return &rules::fatal_nak;
        default: return nullptr;
    }
}

Finding nak_finding(const Rule& rule, const Flow& flow, const Observed& on, const Response& nak) {
    const Stream* requests = flow.peer != nullptr ? &flow.peer->requests : nullptr;
    const Request* request = requests != nullptr ? requests->outstanding().find(nak.psn) : nullptr;
    Finding finding = make_finding(rule, on,
                                   {.place = on.packet.place_of(Aeth::syndrome),
                                    .seen = raw(nak.syndrome),
                                    .related = request != nullptr ? request->frame : 0});
    if (rule.has_cause) finding.cause = requests != nullptr ? requests->suspect_nak(nak).cause : Cause::unknown;
    return finding;
}

namespace {

/// Without the requests, a READ that was resumed partway would look like a fault. So would one that is resumed while
/// its first responses are still on their way, or after later ones, or after a timeout by a request that the capture
/// lost.
bool is_first_answer(const Flow& flow, const Observed& on) {
    const Packet& response = on.packet;
    if (flow.peer == nullptr) return false;
    const Stream& requests = flow.peer->requests;
    const bool may_follow_timeout = on.time - requests.latest_response().time >= shortest_usual_timeout;
    const bool was_asked_for = response.opcode.starts_message() &&
                               (may_follow_timeout || requests.outstanding().find(response.psn) != nullptr);
    return !requests.recovery().is_retrying() && !was_asked_for && !requests.has_answered(response.psn + 1);
}

}  // namespace

[[gnu::noinline]] void check_read_response(Flow& flow, const Observed& on, Reporter& report,
                                           std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    ResponseSide& side = flow.responses.edit();
    const bool is_repeat = side.reads.add(packet.psn, 0, std::nullopt) == PsnSequence::Arrival::repeat;
    if (!is_repeat) flow.traffic.bytes += packet.payload_length();

    const bool follows = side.next_read_psn == packet.psn && !is_repeat && is_first_answer(flow, on);
    side.messages.check(on, follows, out);

    const bool is_resumed =
        flow.peer != nullptr && flow.peer->requests.has_resumed_read_at(packet.psn, flow.peer->responder_mtu());
    if (is_resumed && !packet.opcode.starts_message() && side.next_read_psn != packet.psn &&
        side.latest_read - packet.psn >= 0)
        report.note(rules::Quirk::read_resumes_midway, {on.frame, on.time});
    side.next_read_psn = packet.psn + 1;
    side.latest_read = packet.psn;
}

}  // namespace rdmascope
