// Draws the conclusions across connections, and keeps what they need of the connections that were released.
#pragma once

#include <deque>

#include "engine/analysis/congestion/pause_remarks.hpp"
#include "engine/analysis/fabric/fabric.hpp"
#include "engine/analysis/flow/ended.hpp"
#include "engine/analysis/flow/flow_reporter.hpp"
#include "engine/analysis/root_cause/protocol_causes.hpp"
#include "engine/analysis/root_cause/ranking.hpp"
#include "engine/analysis/root_cause/reconnect_loop.hpp"

namespace rdmascope {

/// Which connections a report is about.
using IsSelected = std::function<bool(ConnectionId)>;

/// A later connection may explain the trouble of an earlier one. So the root causes of a released connection stay open
/// until the capture ends, and are then ranked as if it were in memory. Only if too many are open, the oldest are
/// settled with the evidence so far.
class Conclusions {
public:
    /// The analysis as it stands.
    struct Facts {
        const ConnectionTable& table;
        const HostTracker& hosts;
        std::span<const Pauser> pausers;
        std::span<const Stall> stalls;
        const HostNames& names;
        TimeWindow time;

        Summaries summaries() const { return {table, pausers, names}; }
    };

    // These two are for a release. Where only a part can be kept, the selected connections come first.

    /// Before the connections leave the table.
    void keep(const Ended& ended, const Facts& facts, const IsSelected& is_selected);

    /// After they have left it. Settles the oldest root causes if more than `max_open` connections have open ones.
    void settle_beyond(std::size_t max_open, const Facts& facts, const IsSelected& is_selected);

    // Whether a limit has taken evidence from the root causes.
    bool has_settled_troubles() const { return has_settled_troubles_; }
    bool has_left_out_flows() const { return !flows_.left_out().empty(); }

    // These are for the end of the capture, and cover the released connections too.

    /// `stray` are the causes in packets of no connection.
    std::vector<RootCause> root_causes(const Facts& facts, std::vector<RootCause> stray) const;
    std::vector<Remark> remarks(const Facts& facts) const;
    fabric::Measurements measurements(const Facts& facts) const;

private:
    /// The released connections whose root causes are open.
    struct Open {
        std::deque<ConnectionId> connections;           ///< in the order of their release
        std::multimap<ConnectionId, RootCause> causes;  ///< that each shows by itself
        FailedSessions sessions;
        fabric::Troubles troubles;
    };

    fabric::Fabric fabric_of(std::span<Connection* const> connections, const Facts& facts) const;
    fabric::Fabric whole_fabric(const Facts& facts) const;
    std::vector<RootCause> protocol_causes(const FailedSessions& sessions, const Facts& facts) const;
    void keep_evidence(const Ended& ended, const Facts& facts, const IsSelected& is_selected);
    std::vector<Remark> remark_on_released(const Ended& ended, const Facts& facts);
    std::vector<RootCause> settle_fabric(const std::set<ConnectionId>& due, const Facts& facts);

    Open open_;
    Ranking settled_;
    Ranking
        partly_settled_;  ///< the other connections of settled causes, which may not show those causes by themselves
    bool has_settled_troubles_ = false;

    fabric::ReleasedFlows flows_;
    ReconnectLoops loops_;
    FailedTransports failed_transports_;

    std::vector<Remark> remarks_;
    std::vector<ReactionCounts> pause_reactions_;  ///< by pauser
    std::size_t until_paths_are_compared_ = 0;     ///< how many more connections may be released before that
};

}  // namespace rdmascope
