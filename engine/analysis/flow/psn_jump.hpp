// Catches a requester whose PSN jumps while its responder stays in the old sequence.
#pragma once

#include "engine/analysis/scoreboard/scoreboard.hpp"

namespace rdmascope {

namespace rules {
extern const Rule psn_jump;
}

/// Whether this PSN follows the sequence only for a counter of fewer than 24 bits, as 0 follows 0xffff.
bool wraps_early(const PsnSequence& psns, Psn psn);

/// A jump alone may be the QPN's next user. The responder shows that it is not: it still asks for the old sequence.
class PsnJump {
public:
    /// Before the scoreboard places the request. Nothing unless its PSN jumps.
    static std::optional<PsnJump> at(const Request& request, const Scoreboard& board);

    /// The finding, if the jump needs no response to prove it.
    std::optional<Finding> if_evident() const { return proofs_needed_ == 0 ? std::optional{finding_} : std::nullopt; }

    /// The finding, once, when the responses have proven it.
    std::optional<Finding> on_response(const Response& response);

private:
    Finding finding_;
    Psn expected_;
    int proofs_needed_ = 1;
};

}  // namespace rdmascope
