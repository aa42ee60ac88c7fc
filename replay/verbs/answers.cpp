#include "replay/verbs/answers.hpp"

namespace rdmascope::replay {
namespace {

std::pair<MadClass, TransactionId> key_of(Bytes mad) {
    return {peek(mad, MadHeader::management_class).value(), peek(mad, MadHeader::tid).value()};
}

}  // namespace

void Answers::add(const AnswerRequest& answer, Service transport) {
    if (transport == Service::ud) {
        to_sidr_reqs_.emplace(answer.service, answer);
    } else {
        to_reqs_[answer.remote_qp] = answer;
    }
}

void Answers::add(const AnswerMad& answer) {
    to_mads_[key_of(answer.request)] = answer;
}

std::optional<AnswerRequest> Answers::to_request(ServiceId service, std::optional<Qpn> remote_qp) {
    if (remote_qp) {
        const auto found = to_reqs_.find(*remote_qp);
        return found != to_reqs_.end() ? std::optional{found->second} : std::nullopt;
    }
    const auto oldest = to_sidr_reqs_.lower_bound(service);
    if (oldest == to_sidr_reqs_.end() || oldest->first != service) return std::nullopt;
    return to_sidr_reqs_.extract(oldest).mapped();
}

const AnswerMad* Answers::to_mad(Bytes request) const {
    const auto found = to_mads_.find(key_of(request));
    return found != to_mads_.end() ? &found->second : nullptr;
}

}  // namespace rdmascope::replay
