// The answers that a target has been told to give, until their requests come.
#pragma once

#include "replay/verbs/commands.hpp"

namespace rdmascope::replay {

class Answers {
public:
    void add(const AnswerRequest& answer, Service transport);
    void add(const AnswerMad& answer);

    /// Nothing if the request is to stay unanswered. A SIDR_REQ has no QPN, and uses its answer up.
    std::optional<AnswerRequest> to_request(ServiceId service, std::optional<Qpn> remote_qp);

    /// Null for a transaction that the plan lacks.
    const AnswerMad* to_mad(Bytes request) const;

private:
    std::map<Qpn, AnswerRequest> to_reqs_;
    std::multimap<ServiceId, AnswerRequest> to_sidr_reqs_;
    std::map<std::pair<MadClass, TransactionId>, AnswerMad> to_mads_;
};

}  // namespace rdmascope::replay
