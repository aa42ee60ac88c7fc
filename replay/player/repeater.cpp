#include "replay/player/repeater.hpp"

namespace rdmascope::replay {
namespace {

/// The shortest RNR wait is 10 us, in which no application posts a receive.
constexpr Duration shortest_hold = std::chrono::milliseconds{5};

}  // namespace

void Repeater::on_sent(const Step& step) {
    const auto& transmit = std::get<Transmit>(step.action);
    const Body& body = transmit.body;
    Sent& sent = sent_[step.channel];
    if (const auto message = body.cm()) {
        const CmKind kind = message->kind;
        if (kind == CmKind::rep || kind == CmKind::rej || kind == CmKind::rtu || kind == CmKind::sidr_rep)
            sent.cm_answer = &step;
    } else if (transmit.psn && !body.opcode().is_response()) {
        sent.requests[*transmit.psn] = &step;
    } else if (transmit.psn && body.answer() == Answer::ack) {
        sent.answers[*transmit.psn] = &step;
    }
}

void Repeater::on_repeat(const Arrival& arrival, PathMtu mtu) {
    const Sent& sent = sent_[arrival.channel];
    const Body& body = arrival.body;
    if (const auto message = body.cm()) {
        const bool asks =
            message->kind == CmKind::req || message->kind == CmKind::rep || message->kind == CmKind::sidr_req;
        if (asks && sent.cm_answer != nullptr) due_.push_back(sent.cm_answer);
        return;
    }
    const OpcodeInfo& opcode = body.opcode();
    if (!opcode.is_reliable() || opcode.is_response()) return;
    auto answer = sent.answers.lower_bound(arrival.psn);
    if (response_to(opcode.operation) == Operation::acknowledge) {
        if (body.headers().ack_request && answer != sent.answers.end()) due_.push_back(answer->second);
        return;
    }
    const RelativePsn end =
        arrival.psn + (opcode.operation == Operation::read ? packets_in(body.headers().length, mtu) : 1);
    for (; answer != sent.answers.end() && answer->first < end; ++answer) due_.push_back(answer->second);
}

void Repeater::on_rnr_nak(const Arrival& nak, Time now) {
    sent_[nak.channel].not_ready_for = nak.psn;
    holds_.try_emplace(nak.channel, now + std::max(shortest_hold, rnr_wait(nak.body.headers().syndrome)));
}

bool Repeater::was_not_ready_for(ChannelId channel, RelativePsn psn) const {
    const auto found = sent_.find(channel);
    return found != sent_.end() && found->second.not_ready_for == psn;
}

const Step* Repeater::poll(Time now) {
    std::erase_if(holds_, [&](const auto& hold) {
        if (hold.second > now) return false;
        const Sent& sent = sent_.at(hold.first);
        for (auto request = sent.requests.lower_bound(sent.not_ready_for.value_or(0)); request != sent.requests.end();
             ++request)
            due_.push_back(request->second);
        return true;
    });
    return take_oldest(due_).value_or(nullptr);
}

std::optional<Time> Repeater::next_deadline() const {
    std::optional<Time> deadline;
    for (const auto& [channel, until] : holds_) deadline = earliest(deadline, until);
    return deadline;
}

}  // namespace rdmascope::replay
