// How congestion control worked for one sender.
#pragma once

#include "engine/analysis/flow/traffic.hpp"

namespace rdmascope {

struct CnpResponse {
    std::optional<Duration> delay;  ///< from the first mark to the first CNP

    // These are within messages, in bits a second, before and after the first mark or CNP.
    std::optional<double> rate_before;
    std::optional<double> rate_after;
};

/// The CNPs that tell the sender of `sent` to slow down. `returned` is the opposite direction, if the capture has it.
Occurrences cnps_for(const Traffic& sent, const Traffic* returned);

CnpResponse cnp_response_of(const Traffic& sent, const Traffic* returned);

}  // namespace rdmascope
