#include "replay/planner/order/predicted_responder.hpp"

#include "engine/endpoint/qp/early_packets.hpp"

namespace rdmascope::replay {
namespace {

/// For how many of its latest READs and atomics the target is sure to keep the result.
std::size_t kept_results(const QpTrace& qp) {
    std::size_t results = PathSettings{}.responder_resources;
    if (!qp.channel.uses_cm || qp.summary == nullptr) return results;
    for (const ConnectionEnd& end : qp.summary->ends) {
        if (const std::size_t agreed = end.agreed.responder_resources.value_or(0); agreed != 0)
            results = std::min(results, agreed);
    }
    return results;
}

}  // namespace

PredictedResponder::PredictedResponder(const QpTrace& qp, RelativePsn unanswered)
    : qp_{qp}, unanswered_{unanswered}, kept_results_{kept_results(qp)} {
    for (const QpPacket& packet : qp.packets) {
        if (packet.is_ours) continue;
        if (packet.is_answer(Answer::rnr_nak) && !packet.is_optional) ++due_rnr_naks_[packet.psn];
        if (packet.is_answer(Answer::fatal_nak)) fatal_nak_ = packet.psn;
    }
}

const PredictedResponder::Reaction& PredictedResponder::receive(const QpPacket& request) {
    reaction_.is_kept = false;
    reaction_.executed.clear();
    reaction_.sequence_nak.reset();
    if (has_failed_ || request.has_faults()) return reaction_;

    if (request.psn == expected_) {
        execute(request);
    } else if (request.psn < expected_) {
        if (request.opcode().is_atomic() && std::ranges::binary_search(latest_rd_atomics_, request.psn))
            ++sent_[{request.psn, Answer::ack}];
    } else if (can_keep(request.psn)) {
        reaction_.is_kept = kept_.try_emplace(request.psn, &request).second;
    } else {
        ask_for_expected();
    }
    execute_kept();
    return reaction_;
}

bool PredictedResponder::owes_rnr_nak(RelativePsn psn) const {
    const auto naks = due_rnr_naks_.find(psn);
    return naks != due_rnr_naks_.end() && naks->second > 0;
}

int PredictedResponder::times_sent(const QpPacket& response) const {
    const Answer answer = response.body.answer();
    if (answer == Answer::fatal_nak) return has_failed_ ? 1 : 0;
    const auto found = sent_.find({response.psn, answer});
    return (answer == Answer::ack && response.psn < expected_ ? 1 : 0) + (found != sent_.end() ? found->second : 0);
}

bool PredictedResponder::can_keep(RelativePsn psn) const {
    return qp_.channel.ordering != Ordering::go_back_n && psn - expected_ <= reorder_window;
}

void PredictedResponder::execute(const QpPacket& request) {
    if (request.is_malformed && request.psn >= unanswered_) return;
    has_asked_ = owes_rnr_nak(request.psn);
    if (has_asked_) {
        --due_rnr_naks_[request.psn];
        ++sent_[{request.psn, Answer::rnr_nak}];
        return;
    }
    has_failed_ = request.psn == fatal_nak_;
    expected_ = has_failed_ ? unanswered_ : qp_.end_of(request);
    reaction_.executed.push_back(&request);
    if (!request.is_rd_atomic()) return;
    latest_rd_atomics_.push_back(request.psn);
    if (latest_rd_atomics_.size() > kept_results_) latest_rd_atomics_.erase(latest_rd_atomics_.begin());
}

void PredictedResponder::execute_kept() {
    while (!kept_.empty() && kept_.begin()->first <= expected_ && !has_failed_) {
        const QpPacket& request = *kept_.extract(kept_.begin()).mapped();
        if (request.psn == expected_) execute(request);
    }
    if (!kept_.empty() && !has_failed_ && qp_.channel.ordering == Ordering::selective_repeat) ask_for_expected();
}

void PredictedResponder::ask_for_expected() {
    if (std::exchange(has_asked_, true)) return;
    ++sent_[{expected_, Answer::sequence_nak}];
    reaction_.sequence_nak = expected_;
}

}  // namespace rdmascope::replay
