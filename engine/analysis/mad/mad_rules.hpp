// Rules about management datagrams other than CM, and about their multi-packet transfers.
#pragma once

#include <vector>

#include "engine/analysis/events/finding.hpp"
#include "engine/base/interval_set.hpp"
#include "engine/wire/mad.hpp"

namespace rdmascope::rules {

extern const Rule mad_unanswered;
extern const Rule mad_unmatched;
extern const Rule rmpp_header;
extern const Rule rmpp_length;
extern const Rule rmpp_window;
extern const Rule rmpp_aborted;

/// For an active RMPP header. False if its receiver would abort the transfer over it.
bool check_rmpp_header(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out);

/// One direction of an RMPP transfer. Segments may come in any order, twice, or not at all.
class RmppTransfer {
public:
    /// These take headers that have passed check_rmpp_header().
    void on_data(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out);
    void on_ack(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out);

    /// The capture holds every segment, or the receiver has acknowledged them all.
    bool is_whole() const { return total_ != 0 && std::max(in_order(), acknowledged_) >= total_; }

    bool has_seen(std::uint32_t segment) const { return seen_.contains(segment); }
    std::uint32_t acknowledged() const { return acknowledged_; }

    /// Of the data, without the class header that each segment repeats. Known from the first or last segment.
    std::optional<std::uint64_t> data_length(MadClass kind) const;

private:
    /// How many segments from the first on the capture holds without a gap.
    std::uint32_t in_order() const { return has_seen(1) ? static_cast<std::uint32_t>(seen_.begin()->second - 1) : 0; }

    void check_length(const Observed& on, View<Rmpp> rmpp, std::vector<Finding>& out);

    IntervalSet<std::uint64_t> seen_;
    std::uint32_t highest_ = 0;
    std::uint32_t total_ = 0;  ///< 0 until the first or last segment tells
    std::uint64_t payload_length_ = 0;
    FrameNumber announced_in_ = 0;
    std::uint32_t acknowledged_ = 0;
    std::uint32_t window_end_ = 1;
    FrameNumber overrun_shown_in_ = 0;  ///< an ACK whose window ends before a segment that was already sent
    std::uint32_t overrun_window_end_ = 0;
};

}  // namespace rdmascope::rules
