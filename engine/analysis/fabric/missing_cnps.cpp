// Receivers that get ECN marks and do not tell the sender.

#include <fmt/format.h>

#include "engine/analysis/fabric/fabric_causes.hpp"

namespace rdmascope {

constexpr RootCauseKind root_causes::no_cnp{
    .id = "no-cnp",
    .title = "A receiver ignores congestion marks",
    .explanation =
        "A switch marks packets as congested, the capture holds the receiver's responses, and the receiver sends no "
        "CNP (on InfiniBand, no BECN). So the sender never slows down. It takes 3 marks, or 16 on one QP if the "
        "receiver sends CNPs for other QPs."};

namespace fabric {
namespace {

constexpr std::uint64_t min_ignored_marks = 3;

/// A NIC limits the rate of its CNPs, so it may skip a few marks.
constexpr std::uint64_t min_ignored_marks_beside_cnps = 16;

/// A NIC sends a CNP well within this time.
constexpr Duration cnp_deadline = std::chrono::microseconds{20};

bool lacks_cnps(const CapturedFlow& troubled, const Fabric& fabric) {
    const Occurrences& marks = troubled.marks;
    if (marks.count == 0 || troubled.cnps.count > 0 || !troubled.could_show_cnps) return false;
    if (fabric.hosts[troubled.receiver].sends_cnps && marks.count < min_ignored_marks_beside_cnps) return false;
    return fabric.end - marks.first.time >= cnp_deadline;
}

}  // namespace

void find_missing_cnps(Fabric& fabric, std::vector<RootCause>& out) {
    for (const auto& [receiver, flows] :
         by_receiver(fabric.troubles.flows, [&](const auto& it) { return lacks_cnps(it, fabric); })) {
        Occurrences marks;
        for (const CapturedFlow* flow : flows) marks.add(flow->marks);
        if (marks.count < min_ignored_marks) continue;

        const std::string host = fabric.show(receiver);
        const bool is_infiniband = !flows.front()->kind.path.traffic_class.dscp;
        RootCause& cause = out.emplace_back(RootCause{.kind = &root_causes::no_cnp,
                                                      .harm = Harm::slowed,
                                                      .culprit = fabric.hosts[receiver].address,
                                                      .frames = {marks.first.frame},
                                                      .time_lost = marks.span()});
        for (const CapturedFlow* flow : flows) cause.connections.push_back(flow->connection);
        cause.message = fmt::format(
            "The network marked {} to {} as congested, starting at frame {}. The capture holds that host's packets, "
            "but no {} for these marks, so the sender is never told to slow down.",
            counted(marks.count, "packet"), host, marks.first.frame, is_infiniband ? "BECN or CNP" : "CNP");
        cause.check = is_infiniband
                          ? fmt::format("Check that the subnet manager has enabled congestion control on {}.", host)
                          : fmt::format(
                                "Enable congestion control for this priority on {}. On mlx5, np_cnp_sent must grow "
                                "when np_ecn_marked_roce_packets does. If it does, the capture misses the CNPs, which "
                                "usually have their own DSCP. Soft-RoCE never sends CNPs.",
                                host);
    }
}

}  // namespace fabric
}  // namespace rdmascope
