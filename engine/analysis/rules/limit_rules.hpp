// Says where the analyser stops looking or starts forgetting, so that it does neither in silence.
#pragma once

#include "engine/analysis/finding.hpp"

namespace rdmascope::rules {

enum class Limit : std::uint8_t {
    connections,
    mad_transactions,
    pending_requests,
    all_pending_requests,
    rmpp_segments_ahead,
    layers,
    ip_option_bytes,
    pausers,
    stalls,
};

extern const Rule limit_reached;

/// `most` is the limit's value.
Finding make_note(Limit limit, std::size_t most, const Moment& at);

}  // namespace rdmascope::rules
