// A connection as a front end shows it.
#pragma once

#include <string>

#include "engine/analysis/connection_table.hpp"

namespace rdmascope {

/// The first that applies.
enum class Verdict : std::uint8_t {
    rejected,
    refused,
    unanswered,
    receiver_not_ready,
    one_sided,
    incomplete,
    recovered,
    congested,
    healthy
};

struct ConnectionEnd {
    Address address;
    std::optional<Qpn> qpn;
};

struct ConnectionSummary {
    ConnectionId id{};
    Service service = Service::rc;
    std::array<ConnectionEnd, 2> ends;  ///< the initiator first
    Verdict verdict = Verdict::healthy;
    double coverage = 1;  ///< the share of its PSNs that the capture holds
    std::optional<PathMtu> path_mtu;
    std::uint64_t packets = 0;
    FrameNumber first_frame = 0;

    // What the verdict rests on, both directions together.
    CmProgress cm;
    Troubles troubles;
    FrameNumber unanswered_frame = 0;
    bool loss_remains = false;
    std::optional<ConnectionId> continued_as;
};

ConnectionSummary summarise(const Connection& connection);

/// A sentence that explains the verdict.
std::string describe(const ConnectionSummary& summary);

std::string_view to_string(Verdict verdict);

/// Such as "192.0.2.1 QP 0x11".
std::string to_string(const ConnectionEnd& end);

}  // namespace rdmascope
