#include "engine/analysis/congestion/cnp_response.hpp"

namespace rdmascope {
namespace {

/// Timestamps may be whole microseconds, so a shorter time gives no rate.
std::optional<double> measured_rate(const Pace& pace) {
    return pace.time >= std::chrono::microseconds{10} ? pace.rate() : std::nullopt;
}

}  // namespace

Occurrences cnps_for(const Traffic& sent, const Traffic* returned) {
    if (sent.holds_own_cnps) return sent.congestion->cnps;
    return returned != nullptr && !returned->holds_own_cnps ? returned->congestion->cnps : Occurrences{};
}

CnpResponse cnp_response_of(const Traffic& sent, const Traffic* returned) {
    const CongestionSigns& signs = *sent.congestion;
    const Occurrences cnps = cnps_for(sent, returned);
    CnpResponse response;
    if (cnps.count > 0 && signs.marks.count > 0 && cnps.first.time >= signs.marks.first.time)
        response.delay = cnps.first.time - signs.marks.first.time;
    if (const auto& before = signs.pace_before) {
        response.rate_before = measured_rate(*before);
        response.rate_after = measured_rate({sent.pace.bytes - before->bytes, sent.pace.time - before->time});
    }
    return response;
}

}  // namespace rdmascope
