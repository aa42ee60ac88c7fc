// Why a packet was retransmitted, and what that cost. "The tap" is the point of capture.
#pragma once

#include <string_view>
#include <vector>

#include "engine/analysis/events/hosts.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope {

enum class Cause : std::uint8_t {
    unknown,  ///< the capture cannot tell
    lost_before_tap,
    lost_after_tap,
    damaged,
    reordered,
    response_lost_before_tap,
    response_lost_after_tap,
    timeout,
    spurious,
    receiver_not_ready,
    cm_timeout,
    pause,
    new_connection,  ///< not a retransmission: the QPN and its PSNs are used again
};

/// What users read about a cause. The texts may name {requester} and {responder}, and `evidence` also {psn}.
struct CauseInfo {
    std::string_view id;
    std::string_view title;
    std::string_view event;     ///< what a diagnosis counts, such as "loss"
    std::string_view events;    ///< its plural
    std::string_view phrase;    ///< follows that count
    std::string_view evidence;  ///< what the capture shows, and every explanation that it leaves open
    std::string_view check;
};

std::span<const CauseInfo> all_causes();
const CauseInfo& info(Cause cause);
std::string describe_evidence(const CauseInfo& cause, std::string_view psn, const std::optional<QpHosts>& hosts);

struct RetransmitCost {
    Cause cause = Cause::unknown;
    std::uint64_t count = 0;
    Duration time_lost{};
    FrameNumber first_frame = 0;
    bool is_implied_nak = false;  ///< a later response, and not the timer, showed the requester that one was missing
};

/// One entry for each cause, the costliest first.
class RetransmitCosts {
public:
    void add(const RetransmitCost& cost);
    void add(const RetransmitCosts& others);

    /// Waits may overlap in ways that are not known. The smaller costs give way.
    void limit_to(Duration total);

    const RetransmitCost* find(Cause cause) const;
    Duration time_lost() const;

    bool empty() const { return list_.empty(); }
    auto begin() const { return list_.begin(); }
    auto end() const { return list_.end(); }

private:
    std::vector<RetransmitCost> list_;
};

}  // namespace rdmascope
