#include "replay/player/repeater.hpp"

namespace rdmascope::replay {
namespace {

void detach(Step& step) {
    Body& body = std::get<Transmit>(step.action).body;
    body = body.detached();
}

}  // namespace

void Repeater::on_sent(std::size_t index, const Step& step) {
    const auto& transmit = std::get<Transmit>(step.action);
    const Body& body = transmit.body;
    Sent& sent = sent_[step.channel];
    if (const auto message = body.cm()) {
        const CmKind kind = message->kind;
        if (kind == CmKind::rep || kind == CmKind::rej || kind == CmKind::rtu || kind == CmKind::sidr_rep)
            detach(sent.cm_response.emplace(step));
    } else if (transmit.psn && !body.opcode().is_response()) {
        sent.requests[*transmit.psn] = {index, step};
    } else if (transmit.psn && body.answer() == Answer::ack) {
        sent.responses[*transmit.psn] = {index, step};
    }
}

void Repeater::forget_before(std::size_t index, ChannelId channel) {
    const auto sent = sent_.find(channel);
    if (sent == sent_.end()) return;
    auto& [requests, responses, cm_response, rnr_psn] = sent->second;
    std::erase_if(requests, [&](const auto& it) { return it.second.index < index; });
    const RelativePsn latest = responses.empty() ? 0 : responses.rbegin()->first;
    std::erase_if(responses, [&](const auto& it) { return it.second.index < index && it.first != latest; });
    if (!responses.empty()) detach(responses.rbegin()->second.step);
}

void Repeater::on_duplicate(const Arrival& arrival, PathMtu mtu) {
    const Sent& sent = sent_[arrival.channel];
    const Body& body = arrival.body;
    if (const auto message = body.cm()) {
        const bool needs_response =
            message->kind == CmKind::req || message->kind == CmKind::rep || message->kind == CmKind::sidr_req;
        if (needs_response && sent.cm_response) due_.push_back(*sent.cm_response);
        return;
    }
    const OpcodeInfo& opcode = body.opcode();
    if (!opcode.is_reliable() || opcode.is_response()) return;
    auto response = sent.responses.lower_bound(arrival.psn);
    if (response_to(opcode.operation) == Operation::acknowledge) {
        if (body.headers().ack_request && response != sent.responses.end()) due_.push_back(response->second.step);
        return;
    }
    const RelativePsn end = arrival.psn + body.psns(mtu);
    for (; response != sent.responses.end() && response->first < end; ++response) due_.push_back(response->second.step);
}

void Repeater::on_rnr_nak(const Arrival& nak, Time now) {
    sent_[nak.channel].rnr_psn = nak.psn;
    rnr_waits_.try_emplace(nak.channel, now + std::max(min_rnr_wait_, rnr_wait(nak.body.headers().syndrome)));
}

bool Repeater::got_rnr_nak_for(ChannelId channel, RelativePsn psn) const {
    const auto found = sent_.find(channel);
    return found != sent_.end() && found->second.rnr_psn == psn;
}

std::optional<Step> Repeater::poll(Time now) {
    std::erase_if(rnr_waits_, [&](const auto& wait) {
        if (wait.second > now) return false;
        const Sent& sent = sent_.at(wait.first);
        for (auto request = sent.requests.lower_bound(sent.rnr_psn.value()); request != sent.requests.end(); ++request)
            due_.push_back(request->second.step);
        return true;
    });
    return take_oldest(due_);
}

std::optional<Time> Repeater::next_deadline() const {
    std::optional<Time> deadline;
    for (const auto& [channel, until] : rnr_waits_) deadline = earliest(deadline, until);
    return deadline;
}

}  // namespace rdmascope::replay
