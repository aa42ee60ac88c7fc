// Every bound on what the analysis remembers. The finding `limit-reached` and docs/limits.md come from this table.
#pragma once

#include <array>

#include "engine/analysis/events/finding.hpp"
#include "engine/wire/unwrap.hpp"

namespace rdmascope {

struct Limit {
    std::size_t max;
    std::string_view what;    ///< completes "the limit of 1000 ..."
    std::string_view beyond;  ///< what happens then

    /// Of the finding. A limit has none if the report says by itself what it cannot tell, or if no result changes.
    std::optional<Severity> severity = Severity::note;
};

namespace limits {

inline constexpr std::string_view following_ends =
    "Later packets are only checked one by one, and the verdicts describe the connections up to this frame. Split the "
    "capture by time (editcap -c) or by host.";
inline constexpr std::string_view frame_is_skipped = "Any RDMA in such frames is not checked.";

inline constexpr Limit connections{1'000'000, "connections in memory at once", following_ends, Severity::warning};
inline constexpr Limit connection_ids{4'000'000'000, "connections in all", following_ends, Severity::warning};
inline constexpr Limit mad_transactions{4'000'000, "MAD transactions in memory at once", following_ends,
                                        Severity::warning};
inline constexpr Limit idle_connections{
    100'000, "connections that stay in memory while they are idle",
    "Those that have been idle for longest are released with their verdicts. One that continues is listed again, as a "
    "new connection. --keep-connections raises this limit."};
inline constexpr Limit released_troubles{
    16'384, "released connections whose root causes wait for later evidence",
    "The oldest get their root causes from the evidence so far, and are left out of the measurements for merge. Where "
    "later QPs suggest another cause for their losses, packet-loss is only possible."};
inline constexpr Limit released_pairs{65'536,
                                      "pairs of hosts, each with its class, whose released connections are added up",
                                      "Those of further pairs are no evidence for a root cause. If the QPs differ in "
                                      "their class or ECN, the root causes of losses are only possible."};
inline constexpr Limit requests_in_flight{2'000'000, "packets of all QPs that await an ACK",
                                          "A QP that has more than its share forgets its oldest packets. Those packets "
                                          "get no link to their ACK, no latency and no check of their response."};
inline constexpr Limit old_gaps{
    1024, "gaps among the acknowledged PSNs of one QP",
    "The oldest gaps are forgotten, so a packet that arrives this late counts as a retransmission."};
inline constexpr Limit recovery_episodes{256, "losses that one QP has not yet recovered from",
                                         "Later packets no longer correct the cause of the oldest loss."};
inline constexpr Limit rd_atomics{
    1024, "READs and atomics of one QP that await their responses",
    "The oldest requests are forgotten. They get no latency and no check of their responses."};
inline constexpr Limit rmpp_gaps{
    4096, "gaps among the segments of one RMPP transfer",
    "Further segments are not remembered, so the transfer may seem incomplete unless it is acknowledged."};
inline constexpr Limit layers{max_layers, "link headers, tags, tunnels and IP headers in one frame", frame_is_skipped};
inline constexpr Limit ip_option_bytes{max_ip_option_bytes, "bytes of IPv6 extension headers", frame_is_skipped};
inline constexpr Limit pausers{1024, "ports and priorities that pause",
                               "The pause frames of further ports and priorities are not counted."};
inline constexpr Limit hosts{65'536, "hosts whose rates are compared",
                             "Further hosts get no burst rate, and no root cause of the fabric."};
inline constexpr Limit stalls{
    65'536, "stalls", "Later stalls are not compared with each other. Each connection's own figures stay complete."};
inline constexpr Limit tenants{64, "VLANs or VNIs with the same addresses and QPN",
                               "Further VLANs or VNIs count as one connection."};
inline constexpr Limit recent_frames{
    65'536, "packets between a frame and its mirror copy",
    "A copy that comes later looks like a retransmission of a packet that was acknowledged."};
inline constexpr Limit open_operations{
    4096, "storage operations of one connection that await their replies",
    "The oldest operations are forgotten. They get no status and no latency, and do not count as unanswered."};

inline constexpr Limit finding_wait{100'000, "frames, or 30 s, that a finding waits for later evidence",
                                    "The finding states what was known by then.", std::nullopt};
inline constexpr Limit early_responses{64, "responses of one QP whose requests the capture has not shown",
                                       "The oldest response counts as a response to a request that the capture missed.",
                                       std::nullopt};
inline constexpr Limit unpaired_responses{
    32, "responses of a QP whose peer is not yet known",
    "The QP is paired with the likeliest peer. Findings that depend on the pairing are notes.", std::nullopt};
inline constexpr Limit damaged_responses{
    64, "responses of one QP with a wrong checksum that may or may not have been accepted",
    "The finding says that the capture does not show whether the response was accepted.", std::nullopt};
inline constexpr Limit working_keys{16, "R_Keys that one responder has accepted",
                                    "The diagnosis does not say whether a refused R_Key had worked before.",
                                    std::nullopt};
inline constexpr Limit retry_waits{
    32, "waits for a retry on one QP",
    "Neighbouring waits are merged, so the time that overlaps a pause or the peer's waits is an estimate.",
    std::nullopt};
inline constexpr Limit pause_intervals{
    2048, "pauses from one port", "Neighbouring pauses are merged, so a connection's share of them is an estimate.",
    std::nullopt};
inline constexpr Limit lldp_ports{4096, "ports that announce themselves with LLDP",
                                  "Further ports have no name, and what they face may be unknown.", std::nullopt};
inline constexpr Limit series_intervals{1'000'000, "intervals of all QPs in a series, beyond one for each",
                                        "The intervals become twice as long.", std::nullopt};
inline constexpr Limit exported_messages{
    131'072, "of the latest messages of all QPs whose rows in an export can still change",
    "A QP that has more than its share leaves its oldest rows as they are. They get no later ACK or retransmission.",
    std::nullopt};
inline constexpr Limit metric_hosts{256, "hosts that have Prometheus metrics of their own",
                                    "Further hosts are added up as the host `other`.", std::nullopt};
inline constexpr Limit unpaired_requests{
    8192, "packets that a QP keeps for more than a second while no response to it is known",
    "The oldest are forgotten. A retransmission of one is still recognised, but gets no link to its frame.",
    std::nullopt};
inline constexpr Limit pairing_rivals{
    256, "QPs between two hosts that start at nearly the same PSN",
    "Unless CM or their UDP source ports pair them, findings that depend on the pairing are left out.", std::nullopt};
inline constexpr Limit neighbours{64, "of the newest QPs between two hosts that a silent QP is compared with",
                                  "An older QP that still works does not count as evidence that the path is up.",
                                  std::nullopt};
inline constexpr Limit other_hosts{65'536, "addresses, or pairs of them, in ARP, ICMP and other traffic",
                                   "Further ones do not count as evidence for a root cause.", std::nullopt};
inline constexpr Limit icmp_reports{16, "QPs and kinds of ICMP error between two hosts",
                                    "Further QPs get their root cause from the errors about those, and no finding.",
                                    std::nullopt};
inline constexpr Limit exact_requests{4096, "of a QP's latest requests that --exact compares a retransmission with",
                                      "A retransmission of an older one is not compared.", std::nullopt};
inline constexpr Limit reuse_window{8192, "packets without a response, when a QPN may have a new user",
                                    "Without CM, the packets count as those of the old connection.", std::nullopt};
inline constexpr Limit probed_sends{16, "first SENDs of a QP in which a storage protocol is looked for",
                                    "Unless CM has named the protocol, the connection has none.", std::nullopt};
inline constexpr Limit message_prefix{
    1024, "bytes that are read of a storage protocol's message",
    "An operation whose name or status lies further on gets a general name, or no status.", std::nullopt};
inline constexpr Limit stray_replies{64, "replies of one storage connection whose requests the capture has not shown",
                                     "The oldest counts as a reply to a request that the capture missed.",
                                     std::nullopt};
inline constexpr Limit operation_statuses{32, "different error statuses of one kind of storage operation",
                                          "Further statuses are counted as failures, but are not listed.",
                                          std::nullopt};
inline constexpr Limit plain_connections{256, "connections of unknown protocols whose SENDs and replies are timed",
                                         "Further connections get no such times.", std::nullopt};
inline constexpr Limit plain_packets{20'000, "request packets of all those connections that are timed",
                                     "The times describe the start of each connection.", std::nullopt};

inline constexpr Limit ended_connections{
    16'384, "connections, and as many MAD transactions, that stay in memory after they have ended",
    "The oldest are released with their verdicts. A packet that still comes for one begins a new connection.",
    std::nullopt};
inline constexpr Limit listed_connections{1000, "released connections that a settled root cause or a remark lists",
                                          "Further ones are only counted.", std::nullopt};
inline constexpr Limit released_conclusions{1024,
                                            "settled root causes, and as many remarks, about released connections",
                                            "The least important are left out.", std::nullopt};
inline constexpr Limit listed_for_a_pair{
    16, "released connections of one pair of hosts and class that a slow or late host's root cause lists",
    "Further ones are only counted.", std::nullopt};
inline constexpr Limit groups{100'000, "groups of --group-by", "Further groups are added up as the group `other`.",
                              std::nullopt};
inline constexpr Limit series_rows{
    131'072, "rows that a series by host or by pair keeps for released connections",
    "These rows are reported as they are, so a later row may have the same group and time.", std::nullopt};

inline constexpr std::array all{&connections,
                                &connection_ids,
                                &mad_transactions,
                                &idle_connections,
                                &released_troubles,
                                &released_pairs,
                                &requests_in_flight,
                                &old_gaps,
                                &recovery_episodes,
                                &rd_atomics,
                                &rmpp_gaps,
                                &layers,
                                &ip_option_bytes,
                                &pausers,
                                &hosts,
                                &stalls,
                                &tenants,
                                &recent_frames,
                                &open_operations,
                                &finding_wait,
                                &early_responses,
                                &unpaired_responses,
                                &damaged_responses,
                                &working_keys,
                                &retry_waits,
                                &pause_intervals,
                                &lldp_ports,
                                &series_intervals,
                                &exported_messages,
                                &metric_hosts,
                                &unpaired_requests,
                                &pairing_rivals,
                                &neighbours,
                                &other_hosts,
                                &icmp_reports,
                                &exact_requests,
                                &reuse_window,
                                &probed_sends,
                                &message_prefix,
                                &stray_replies,
                                &operation_statuses,
                                &plain_connections,
                                &plain_packets,
                                &ended_connections,
                                &listed_connections,
                                &released_conclusions,
                                &listed_for_a_pair,
                                &groups,
                                &series_rows};

}  // namespace limits

namespace rules {
extern const Rule limit_reached;
}

/// `max` is for a limit that the options have changed.
Finding make_finding(const Limit& limit, const Moment& at, std::optional<std::size_t> max = {});

}  // namespace rdmascope
