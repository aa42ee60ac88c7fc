// A verdict in the user's words. root_cause/connection_causes.hpp adds why it came about.
#pragma once

#include "engine/analysis/verdict/summary.hpp"
#include "engine/endpoint/qp/completion_status.hpp"

namespace rdmascope {

/// One of a device's hw_counters, as `rdma statistic` shows them.
struct Counter {
    Address host;
    std::string_view mlx5;
    std::string_view rxe;  ///< empty if Soft-RoCE has none like it
};

struct Diagnosis {
    std::string what;  ///< with every cause that the capture leaves open
    FrameNumber frame = 0;
    std::optional<CompletionStatus> status;  ///< of the request that the verdict is about
    std::string application;                 ///< what the application gets, as far as the wire shows
    std::vector<Counter> counters;
    std::string check;

    /// Until then, the texts hold {requester} and {responder} in place of the addresses.
    void name_hosts(const QpHosts& hosts);
};

Diagnosis describe_verdict(const ConnectionSummary& summary);

/// Such as "2 losses, the first at frame 269: a request was dropped ...".
std::string describe(const RetransmitCost& cost, const QpHosts& hosts);

/// Such as "2 ms, or 5% of the connection's duration".
std::string cost_of(Duration lost, const ConnectionSummary& summary);

std::string to_string(std::span<const Counter> moved);

/// All of it as one paragraph.
std::string to_string(const Diagnosis& diagnosis);

}  // namespace rdmascope
