// What real stacks are known to do against the letter of the rules, with no harm done.
#pragma once

#include "engine/analysis/events/finding.hpp"

namespace rdmascope::rules {

enum class Quirk : std::uint8_t {
    nak_after_rnr_nak,
    read_resumes_midway,
    endless_retries,
    msn_skips_writes,
    sends_without_credits,
    mixed_roce_versions,
    crossed_disconnects,
    dc_transport,
    adaptive_retransmission,
};

extern const Rule stack_behaviour;

Finding make_note(Quirk quirk, const Moment& at);

}  // namespace rdmascope::rules
