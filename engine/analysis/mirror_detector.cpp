#include "engine/analysis/mirror_detector.hpp"

namespace rdmascope {
namespace {

/// How much speaks for a recovery that would repeat a packet.
enum class Sign : std::uint8_t { none, possible, hinted, shown };

Sign sign_for_response(const Packet& packet, FrameNumber original, const Stream& requests) {
    if (requests.resends().latest_resend() > original) return Sign::shown;
    // A retry draws the same responses, even those that were still on their way when it passed.
    if (requests.recovery().is_retrying() && answer_of(packet.syndrome()) == Answer::ack) return Sign::hinted;
    return requests.latest_response().frame > original || requests.latest_recovery() != 0 ? Sign::possible : Sign::none;
}

Sign sign_for_request(const Observed& on, FrameNumber original, Stream& requests) {
    if (requests.latest_recovery() > original) return Sign::shown;
    const Psn psn = on.packet.psn;
    const bool was_answered = requests.latest_response().frame > original && requests.latest_response().time <= on.time;
    if (was_answered) requests.allow_for_unseen_retry(on.time);

    // A response that jumps past a READ or an atomic is an implied NAK.
    const bool is_fetch = response_to(on.packet.opcode.operation) != Operation::acknowledge;
    const bool was_passed_over = was_answered && is_fetch && requests.has_heard_beyond(psn);
    const bool answers_nak = requests.recovery().asked_for() && requests.resends().is_behind(psn);
    if (was_passed_over || answers_nak || requests.resends().would_continue(psn)) return Sign::hinted;
    return was_answered || requests.latest_recovery() != 0 ? Sign::possible : Sign::none;
}

}  // namespace

MirrorDetector::Judgement MirrorDetector::judge(const Observed& on) {
    const FrameNumber original = on.packet.has_bth ? recent_.find(on) : 0;
    if (original != 0 && is_copy(on, original)) return {original, true};
    recent_.add(on);
    return {original, false};
}

bool MirrorDetector::is_copy(const Observed& on, FrameNumber original) {
    const Packet& packet = on.packet;
    Flow* flow = packet.opcode.is_reliable() ? table_.find(FlowKey::of(packet)) : nullptr;
    Sign sign = Sign::none;
    if (flow != nullptr && !packet.opcode.is_response()) {
        sign = sign_for_request(on, original, flow->requests);
    } else if (flow != nullptr && flow->peer != nullptr) {
        sign = sign_for_response(packet, original, flow->peer->requests);
    }
    has_seen_copies_ |= sign == Sign::none;
    if (sign == Sign::hinted) return has_seen_copies_ || flow->traffic.numbers_its_packets;
    return sign != Sign::shown;
}

}  // namespace rdmascope
