// A connection as a front end shows it: its verdict, its figures, and the facts that explain them.
#pragma once

#include <string>

#include "engine/analysis/congestion/pauser.hpp"
#include "engine/analysis/flow/connection_table.hpp"
#include "engine/analysis/flow/psn_mistakes.hpp"
#include "engine/analysis/protocols/protocol_summary.hpp"

namespace rdmascope {

/// In the order in which reports list them, the failures first. Where several apply, judge.cpp chooses.
enum class Verdict : std::uint8_t {
    rejected,
    refused,
    unanswered,
    faulty,
    application_error,
    receiver_not_ready,
    one_sided,
    inconclusive,
    incomplete,
    recovered,
    congested,
    healthy
};

inline constexpr std::size_t verdict_count = raw(Verdict::healthy) + 1;

constexpr bool is_failure(Verdict verdict) {
    return verdict <= Verdict::application_error;
}

/// What adds up over directions and connections.
struct Figures {
    std::uint64_t packets = 0;
    std::uint64_t messages = 0;
    std::uint64_t bytes = 0;
    std::uint64_t retransmissions = 0;  ///< packets
    std::uint64_t sequence_naks = 0;
    std::uint64_t rnr_naks = 0;
    std::uint64_t fatal_naks = 0;
    std::uint64_t congestion_marks = 0;
    std::uint64_t cnps = 0;
    Histogram latency;
    RetransmitCosts costs;

    void add(const Figures& other);
    std::uint64_t naks() const { return sequence_naks + rnr_naks + fatal_naks; }
    double retransmitted_share() const {
        return packets > 0 ? static_cast<double>(retransmissions) / static_cast<double>(packets) : 0;
    }
};

struct ConnectionEnd {
    Address address;
    std::optional<Qpn> qpn;
    Traffic traffic;  ///< that it sends
    Naks naks;        ///< that it sends
    Segment segment;
    Reordering reordering;            ///< of its requests and READ responses
    std::optional<std::string> name;  ///< of its host

    // How its requests fared.
    CmQpParams agreed;
    RetransmitCosts costs;
    RetryCounter retries;
    std::uint64_t retransmissions = 0;
    std::optional<RecoveryStyle> recovery_style;
    std::uint64_t missing = 0;       ///< PSNs
    std::uint64_t awaiting_ack = 0;  ///< packets
    bool awaits_response = false;    ///< for which one of those has asked
    std::optional<Overdue> overdue;
    RetryHistory history;
    DatagramFaults datagrams;
    std::optional<PathMtu> path_mtu;
    std::optional<MisjudgedRead> misjudged_read;
    std::optional<DisputedStart> disputed_start;
    std::uint32_t largest_acknowledged = 0;  ///< payload
    Time latest_progress{};
    bool has_certain_retry = false;  ///< or a NAK; other retries may be mirror copies
    bool has_responses = false;
    bool has_completed_work = false;  ///< it went on to new requests after a response
    bool loss_remains = false;
    bool retries_lack_their_start = false;
    bool has_run_out_of_retries = false;  ///< at a NAK
    bool is_answered_in_vain = false;     ///< it keeps retrying although the answers pass the tap

    bool is_overdue(Overdue::Kind kind) const { return overdue && overdue->kind == kind; }
};

struct ConnectionSummary {
    ConnectionId id{};
    Service service = Service::rc;
    std::array<ConnectionEnd, 2> ends;  ///< the initiator first
    Verdict verdict = Verdict::healthy;
    double coverage = 1;  ///< the share of its PSNs that the capture holds
    std::optional<PathMtu> path_mtu;
    FrameNumber first_frame = 0;
    Time first_time{};
    Time last_time{};
    Figures figures;
    std::optional<double> goodput;  ///< in bits a second
    Duration paused{};              ///< by pause frames, even while it awaited a retry
    FrameNumber pause_storm = 0;    ///< the start of a storm that stopped it

    std::optional<CmProgress> cm;
    std::shared_ptr<const ProtocolSummary> protocol;  ///< null if nothing is known about the protocol on top
    std::optional<FailedRequest> failed;              ///< the request that was refused or went unanswered
    std::size_t requester = 0;                        ///< the end whose requests the verdict is about
    FrameNumber unanswered_mad = 0;
    std::optional<ConnectionId> continued_as;
    std::optional<Violation> violation;
    LazyBox<std::array<PathEvidence, 2>> paths;
    std::size_t snap_length_needed = 0;  ///< if the capture has cut a header that the verdict depends on
    bool is_sampled = false;

    /// If the figures are those of a window of time: the summary that the verdict and the diagnosis are about.
    std::shared_ptr<const ConnectionSummary> whole;

    QpHosts hosts(std::size_t requesting_end) const {
        return {ends.at(requesting_end).address, ends.at(1 - requesting_end).address};
    }
    void name_hosts(const HostNames& names) {
        for (ConnectionEnd& end : ends) end.name = names.name_of(end.address);
    }
    Duration duration() const { return last_time - first_time; }
    std::optional<Duration> set_up_time() const;
    bool has_one_direction() const;

    /// Whether a request that asks for a response has none, or a loss is not repaired.
    bool has_unfinished_work() const;

    /// Whether NAKs and retries have ended in an error.
    bool has_given_up() const;
    bool is_reliable() const { return service == Service::rc || service == Service::xrc; }
};

ConnectionSummary summarise(const Connection& connection, std::span<const Pauser> pausers);

/// In bits a second, for a summary whose figures are those of this window.
std::optional<double> goodput_of(const ConnectionSummary& summary, const Connection& connection,
                                 const TimeWindow& window = {});

/// For sorting, the worst first: by verdict, then by the time lost.
using Rank = std::tuple<Verdict, Duration, double, ConnectionId>;
Rank rank_of(const ConnectionSummary& connection);
bool is_worse(const ConnectionSummary& one, const ConnectionSummary& other);

std::span<const Term> all_verdicts();
std::string_view to_string(Verdict verdict);

/// Such as "192.0.2.1 QP 0x11".
std::string to_string(const ConnectionEnd& end);

}  // namespace rdmascope
