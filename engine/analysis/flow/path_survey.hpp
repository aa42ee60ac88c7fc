// Gives each troubled connection its path evidence, when it has ended.
#pragma once

#include "engine/analysis/flow/finding_queue.hpp"

namespace rdmascope {

namespace rules {
extern const Rule icmp_error;
}

/// The latest routes of troubled connections. Hosts whose RoCE versions differ have no common connection, and may not
/// even use the same addresses.
class TroubledRoutes {
public:
    void add(const Connection& connection);
    std::optional<FrameRoute> find(const Address& from, const Address& to, const FrameRoute& opposite) const;
    std::size_t size() const { return std::max(by_addresses_.size(), roce_v1_by_macs_.size()); }

private:
    std::map<std::pair<Address, Address>, FrameRoute> by_addresses_;
    std::map<std::pair<std::optional<Mac>, std::optional<Mac>>, FrameRoute> roce_v1_by_macs_;
};

class PathSurveyor {
public:
    PathSurveyor(const ConnectionTable& table, const OtherFrames& others, FindingQueue& findings)
        : table_{table}, others_{others}, findings_{findings} {}

    /// Also reports the ICMP errors about these connections.
    void survey(const Ended& ended);

    /// Reports and returns the ICMP errors about packets of no connection in the capture.
    std::vector<IcmpReport> report_the_rest();

private:
    const ConnectionTable& table_;
    const OtherFrames& others_;
    FindingQueue& findings_;
    std::set<FrameNumber> reported_;  ///< the first frames of IcmpReports
    TroubledRoutes released_routes_;
};

}  // namespace rdmascope
