#include "engine/analysis/root_cause/silence_causes.hpp"

#include "engine/analysis/root_cause/path_causes.hpp"
#include "engine/analysis/root_cause/stack_causes.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope {

constexpr RootCauseKind root_causes::return_path{
    .id = "return-path",
    .title = "The responses do not reach the requester",
    .explanation =
        "The responder answers every retry, but the requester keeps retransmitting. So the path works in one direction "
        "only, or the requester drops the responses because their QPN, GID or P_Key is wrong."};

constexpr RootCauseKind root_causes::peer_qp_gone{
    .id = "peer-qp-gone",
    .title = "The peer's QP no longer answers",
    .explanation =
        "One QP gets no response while the path works: another QP between the same hosts gets ACKs, or the peer "
        "answers other traffic, or its process has closed a TCP connection. The peer's QP was destroyed or is in the "
        "error state."};

constexpr RootCauseKind root_causes::qp_mismatch{
    .id = "qp-mismatch",
    .title = "The two QPs are not connected to each other",
    .explanation =
        "A QP never gets a response. A responder drops packets silently while it is not yet in the RTR state, or if it "
        "was given another QPN, GID or P_Key than the requester uses."};

constexpr RootCauseKind root_causes::early_disconnect{
    .id = "early-disconnect",
    .title = "The connection was closed while requests were outstanding",
    .explanation =
        "A DREQ comes before the retries of an unanswered request. A DREQ after the last retry is an effect of the "
        "failure, and is not listed."};

constexpr RootCauseKind root_causes::mad_timeout{
    .id = "mad-timeout",
    .title = "A management request gets no complete response",
    .explanation = "A MAD or an RMPP segment was retransmitted, and its transaction never completed."};

namespace {

using Causes = std::vector<RootCause>;

/// With its headers, a larger payload may not fit into a standard Ethernet frame.
constexpr std::uint32_t largest_standard_payload = 1024;

/// Every IP network carries this much payload.
constexpr std::uint32_t smallest_risky_payload = 480;

/// A process that dies closes its sockets and its QPs within this time.
constexpr Duration dying_time = std::chrono::milliseconds{200};

bool is_infiniband(const OneWay& it) {
    return it.path.route && Layout{it.path.route->framing}.is_infiniband();
}

/// Whether a packet of this end is known to have reached the other.
bool has_arrived(const ConnectionSummary& summary, std::size_t sender) {
    const ConnectionEnd& own = summary.ends.at(sender);
    const ConnectionEnd& peer = summary.ends.at(1 - sender);
    if (summary.cm && (summary.cm->established || (sender == 0 && summary.cm->accepted != 0))) return true;
    // The peer goes on to new requests only when it has this end's responses.
    return own.has_responses || peer.has_completed_work;
}

/// ICMP and wrong addressing outrank what can only be inferred. `sender` is the end whose packets seem not to arrive.
std::optional<RootCause> find_evident_cause(const ConnectionSummary& summary, std::size_t sender) {
    const std::array order{sender, 1 - sender};
    for (const std::size_t end : order) {
        const OneWay it{summary, end};
        if (auto cause = it.path.has_worked_since_icmp ? std::nullopt : find_icmp_cause(it, summary)) return cause;
    }
    for (const std::size_t end : order) {
        if (auto cause = find_addressing_cause({summary, end}, has_arrived(summary, end))) return cause;
    }
    return std::nullopt;
}

RootCause dead_path(const OneWay& it, Certainty certainty, FrameNumber frame, std::string message) {
    RootCause cause{.kind = &root_causes::path_down,
                    .certainty = certainty,
                    .culprit = it.receiver.address,
                    .frames = {frame},
                    .message = std::move(message),
                    .check = fmt::format("Check the links between {0} and {1}, and {2} {1} from {0}. If that works, "
                                         "the path is up, and the fault is in a QP or a filter.",
                                         it.from, it.to, is_infiniband(it) ? "ibping" : "ping")};
    if (const HostTraffic& traffic = it.path.other_traffic; traffic.questions > 1) {
        cause.certainty = Certainty::likely;
        cause.frames.push_back(traffic.first_question.frame);
        cause.message += fmt::format(" {} also asks {} for the MAC of {}, without an answer.", it.from,
                                     times(traffic.questions), it.to);
    }
    return cause;
}

RootCause dead_qp(const OneWay& it, Certainty certainty, std::vector<FrameNumber> frames, std::string_view evidence) {
    const std::string qp =
        it.receiver.qpn ? fmt::format("QP {:#x} on {}", raw(*it.receiver.qpn), it.to) : "The QP on " + it.to;
    return {.kind = &root_causes::peer_qp_gone,
            .certainty = certainty,
            .culprit = it.receiver.address,
            .frames = std::move(frames),
            .message =
                certainty == Certainty::possible
                    ? fmt::format("{} may have been destroyed, or may be in the error state. {}", qp, evidence)
                    : fmt::format("{} {} has been destroyed, or is in the error state, or is not ready.", evidence, qp),
            .check = fmt::format("On {}, check whether the process still runs, the QP's state ('rdma res show qp'), "
                                 "and the log for asynchronous errors.",
                                 it.to)};
}

RootCause dead_return_path(const OneWay& it, Certainty certainty, std::vector<FrameNumber> frames,
                           std::string message) {
    return {.kind = &root_causes::return_path,
            .certainty = certainty,
            .culprit = it.sender.address,
            .frames = std::move(frames),
            .message = std::move(message),
            .check = fmt::format("Check the route from {0} back to {1}, and the QPN, GID and P_Key that {0} sends to. "
                                 "A capture on the other host shows where the responses end.",
                                 it.to, it.from)};
}

RootCause narrow_hop(const OneWay& it, const ConnectionSummary& summary, Certainty certainty, FrameNumber frame,
                     std::uint32_t payload, std::string_view evidence) {
    constexpr std::uint32_t transport_bytes = Bth::size + Reth::size + icrc_size;
    return {.kind = &root_causes::network_mtu,
            .certainty = certainty,
            .culprit = it.sender.address,
            .frames = {frame},
            .message = fmt::format("{} The path MTU is {} larger than the network's MTU allows.", evidence,
                                   certainty == Certainty::possible ? "possibly" : "probably"),
            .check = fmt::format("{} If this is the cause, 'ping -M do -s {} {}' fails too.",
                                 advise_on_mtu(payload, summary.path_mtu), payload + transport_bytes, it.to)};
}

/// For packets that have never had a response.
Causes suspect_first_contact(const OneWay& it, FrameNumber frame, bool is_cm) {
    Causes causes;
    const std::string lead = fmt::format("No {} from {} to {} gets a response in the capture.",
                                         is_cm ? "connection request" : "request", it.from, it.to);
    const FrameNumber answer = it.path.other_traffic.questions > 1 ? 0 : it.path.receivers_traffic.answer.frame;
    const bool is_ip = it.path.route && Layout{it.path.route->framing}.is_roce_v2();
    if (is_ip && it.path.route->hop_limit <= 1 && it.path.claims.empty()) {
        causes.push_back(
            {.kind = &root_causes::ttl_expired,
             .certainty = Certainty::possible,
             .culprit = it.sender.address,
             .frames = {frame},
             .message = fmt::format("{} The packets have a TTL of {}, so no router forwards them.", lead,
                                    it.path.route->hop_limit),
             .check = fmt::format("If a router lies between the hosts, raise ah_attr.grh.hop_limit on {}.", it.from)});
    }
    if (answer == 0)
        causes.push_back(dead_path(it, Certainty::possible, frame, lead + " The network may not deliver the packets."));
    if (is_ip) {
        causes.push_back(
            {.kind = &root_causes::firewall,
             .certainty = answer != 0 && is_cm ? Certainty::likely : Certainty::possible,
             .culprit = it.receiver.address,
             .frames = {frame, answer},
             .message = answer != 0 ? fmt::format("{} But {} answers other traffic, so either a filter drops RoCE, or "
                                                  "that host has no RDMA device with this address and RoCE version.",
                                                  lead, it.to)
                                    : "A filter may drop RoCE silently.",
             .check = fmt::format("Check that UDP port 4791 is allowed in both directions, and that {} has a RoCEv2 "
                                  "GID for this address. A capture on that host shows whether the packets arrive.",
                                  it.to)});
    }
    if (!is_cm) {
        causes.push_back(
            {.kind = &root_causes::qp_mismatch,
             .certainty = Certainty::possible,
             .culprit = it.receiver.address,
             .frames = {frame},
             .message = fmt::format("The QP on {} may not be ready, or may have another QPN, PSN or GID.", it.to),
             .check = "Compare the parameters that the two hosts exchanged at set-up. If rping works between the "
                      "hosts, the network is not the cause."});
    }
    return causes;
}

Causes find_cm_causes(const ConnectionSummary& summary, const CmProgress& cm) {
    const bool has_reply = cm.unanswered_kind == CmKind::rep;
    if (auto cause = find_evident_cause(summary, has_reply ? 1 : 0)) return {std::move(*cause)};
    const OneWay it{summary, 0};
    if (!has_reply) return suspect_first_contact(it, cm.unanswered, true);
    if (cm.is_request_repeated_after_reply)
        return {dead_return_path(
            it, Certainty::likely, {cm.unanswered},
            fmt::format("{} accepts the connection, but {} repeats its REQ, so the REP does not reach that host.",
                        it.to, it.from))};
    return {dead_path({summary, 1}, Certainty::likely, cm.unanswered,
                      fmt::format("{} repeats its REP, and {} sends neither an RTU nor its REQ again. Either that host "
                                  "has stopped, or its packets no longer reach the capture point.",
                                  it.to, it.from))};
}

/// A DREQ that comes before the retries is their cause.
std::optional<RootCause> find_disconnect(const ConnectionSummary& summary, const OneWay& it, FrameNumber request) {
    if (!summary.cm || summary.cm->closed == 0) return std::nullopt;
    const CmProgress& cm = *summary.cm;
    const RetryHistory& history = it.sender.history;
    const bool is_before_retries = cm.closed < history.first_retry.frame;
    // A peer whose own requests fail closes the connection for that reason.
    const bool is_peer_done = cm.closer != summary.requester && it.receiver.retries.in_silence == 0 && history.route &&
                              cm.closed < history.route->at.frame;
    if (!is_before_retries && !is_peer_done) return std::nullopt;
    if (cm.closer != summary.requester)
        return dead_qp(
            it, is_before_retries ? Certainty::proven : Certainty::likely, {request, cm.closed},
            fmt::format("{} closed the connection in frame {}, and {} went on sending.", it.to, cm.closed, it.from));
    return RootCause{
        .kind = &root_causes::early_disconnect,
        .certainty = Certainty::proven,
        .culprit = it.sender.address,
        .frames = {request, cm.closed},
        .message = fmt::format("{} closed the connection in frame {}, and went on retrying.", it.from, cm.closed),
        .check = "Check why the application disconnects while requests are outstanding."};
}

/// The peer's process has closed a TCP connection just when its QP fell silent.
FrameNumber find_tcp_close(const OneWay& it) {
    const Moment& close = it.path.receivers_traffic.tcp_close;
    const Time began = it.sender.traffic.first.time;
    const Time stopped = it.sender.latest_progress;
    const bool is_at_the_end = close.time - began > (stopped - began) / 2 && stopped - close.time < dying_time;
    return it.sender.has_responses && is_at_the_end && close.frame < it.sender.history.first_retry.frame ? close.frame
                                                                                                         : 0;
}

/// What shows that the path works while a request gets no response.
std::optional<RootCause> find_sign_of_life(const OneWay& it, FrameNumber request) {
    const RetryHistory& history = it.sender.history;
    if (const auto& neighbour = history.neighbour) {
        return dead_qp(it, Certainty::likely, {request, neighbour->ack.frame},
                       fmt::format("Another QP between {} and {} works at the same time{}, so the link is up.", it.from,
                                   it.to, neighbour->dscp != it.sender.traffic.dscp ? " (with another DSCP)" : ""));
    }
    if (const FrameNumber close = find_tcp_close(it); close != 0)
        return dead_qp(
            it, Certainty::likely, {request, close},
            fmt::format(
                "{} closed a TCP connection to {} when its responses stopped, so its process has probably ended.",
                it.to, it.from));
    if (history.host_answer != 0 && it.sender.has_responses)
        return dead_qp(
            it, Certainty::likely, {request, history.host_answer},
            fmt::format("{} answers other traffic from {} at the same time, so the link is up.", it.to, it.from));
    return std::nullopt;
}

/// The payload of the largest packet that the request needs, in either direction.
std::uint32_t largest_packet_of(const Request& request, const ConnectionSummary& summary) {
    return std::min(request.length, bytes_in(summary.path_mtu.value_or(PathMtu::mtu4096)));
}

/// How sure it is that the request is too large for the network. Nothing if packets of its size have got through.
std::optional<Certainty> weigh_size(const ConnectionSummary& summary, const OneWay& it, const FailedRequest& failed,
                                    bool is_path_alive) {
    const std::uint32_t size = largest_packet_of(failed.request, summary);
    const auto& neighbour = it.sender.history.neighbour;
    const std::uint32_t largest_through =
        std::max(failed.largest_acknowledged.value_or(0), neighbour ? neighbour->largest_payload : 0);
    // The subnet manager gives InfiniBand a path MTU that every link carries.
    if (is_infiniband(it) || size <= std::max(largest_through, smallest_risky_payload)) return std::nullopt;
    if (failed.was_asked_for) return Certainty::likely;
    if (!has_arrived(summary, summary.requester)) return Certainty::possible;
    return size > largest_standard_payload || (is_path_alive && size == largest_standard_payload) ? Certainty::likely
                                                                                                  : Certainty::possible;
}

/// For a connection that had worked, when nothing shows whether the path still does.
Causes suspect_dead_peer(const ConnectionSummary& summary, const OneWay& it, const FailedRequest& failed) {
    const FrameNumber frame = failed.request.frame;
    std::string lead = fmt::format("{} has stopped responding to {}.", it.to, it.from);
    Certainty certainty = Certainty::likely;
    if (summary.has_one_direction()) {
        lead = fmt::format("{} did not retransmit its earlier requests to {}, so those got responses.", it.from, it.to);
        if (failed.sends <= max_retry_count) certainty = Certainty::possible;
    }
    if (it.receiver.retries.in_silence > 1)
        return {dead_path(it, certainty, frame,
                          lead + " Both hosts retry in vain, so the link or the path has gone down.")};
    Causes causes{dead_path(
        it, certainty, frame,
        lead + " Nothing shows that the peer can still be reached, so the link or the path has probably gone down.")};
    if (it.path.other_traffic.questions <= 1)
        causes.push_back(dead_qp(it, Certainty::possible, {frame}, "That would look the same."));
    return causes;
}

Causes find_request_causes(const ConnectionSummary& summary, const FailedRequest& failed) {
    const OneWay it{summary, summary.requester};
    const FrameNumber frame = failed.request.frame;
    if (auto cause = find_disconnect(summary, it, frame)) return {std::move(*cause)};
    if (auto cause = find_evident_cause(summary, summary.requester)) return {std::move(*cause)};
    if (auto cause = find_narrow_hop(summary)) return {std::move(*cause)};
    if (auto cause = it.sender.awaits_response ? std::nullopt : find_missing_ack_request(it))
        return {std::move(*cause)};

    Causes causes;
    const bool has_worked =
        has_arrived(summary, summary.requester) || (summary.has_one_direction() && failed.follows_others);
    const std::optional<RootCause> alive = find_sign_of_life(it, frame);
    if (alive) {
        causes = {*alive};
    } else if (it.receiver.retries.answered > 1) {
        // Its responses fail just as its requests do.
        const OneWay back{summary, 1 - summary.requester};
        causes = {dead_return_path(
            back, Certainty::likely, {frame, it.receiver.history.first_retry.frame},
            fmt::format(
                "The packets from {0} reach {1}, but neither the requests nor the responses from {1} reach {0}.", it.to,
                it.from))};
    } else if (has_worked) {
        causes = suspect_dead_peer(summary, it, failed);
    } else {
        causes = suspect_first_contact(it, frame, false);
    }

    const auto too_large = weigh_size(summary, it, failed, alive.has_value());
    if (!too_large) return causes;
    const std::uint32_t size = largest_packet_of(failed.request, summary);
    const std::string evidence =
        fmt::format("{} packet between {} and {} with {} bytes of payload is seen to arrive.",
                    has_worked ? "Only smaller packets were delivered. No" : "No", it.from, it.to, size);
    const bool comes_first =
        too_large == Certainty::likely || (!has_worked && !alive && size > largest_standard_payload);
    if (too_large == Certainty::likely) {
        causes = {alive ? dead_qp(it, Certainty::possible, {frame}, "That would look the same.")
                        : dead_path(it, Certainty::possible, frame,
                                    fmt::format("The path from {} to {} may also have gone down just then.", it.from,
                                                it.to))};
    }
    causes.insert(comes_first ? causes.begin() : causes.end(),
                  narrow_hop(it, summary, *too_large, frame, size, evidence));
    return causes;
}

Causes find_return_causes(const ConnectionSummary& summary) {
    if (auto cause = find_evident_cause(summary, 1 - summary.requester)) return {std::move(*cause)};
    const OneWay it{summary, summary.requester};
    const FrameNumber retry = it.sender.history.first_retry.frame;
    const auto& response = it.receiver.history.route;
    Causes causes{dead_return_path(it, Certainty::likely, {retry, response ? response->at.frame : 0},
                                   fmt::format("{0} answers every retry, but {1} keeps retransmitting. So the "
                                               "responses do not reach {1}, or that host drops them.",
                                               it.to, it.from))};

    // The large packets of a READ are its responses.
    if (!summary.failed || !summary.failed->request.is_read() || summary.failed->follows_read_as_large) return causes;
    const std::uint32_t size = largest_packet_of(summary.failed->request, summary);
    if (size < largest_standard_payload || size <= it.receiver.largest_acknowledged || is_infiniband(it)) return causes;
    const bool do_small_packets_arrive = has_arrived(summary, 1 - summary.requester);
    const RootCause too_large = narrow_hop(
        {summary, 1 - summary.requester}, summary, do_small_packets_arrive ? Certainty::likely : Certainty::possible,
        retry, size, fmt::format("The first READ responses with {} bytes of payload do not reach {}.", size, it.from));
    return do_small_packets_arrive ? Causes{too_large, only_possible(causes[0])} : Causes{causes[0], too_large};
}

}  // namespace

std::optional<RootCause> find_narrow_hop(const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    const RetransmitCost* lost_data = requester.costs.find(Cause::response_lost_before_tap);
    const bool lacks_responses = lost_data != nullptr && lost_data->is_implied_nak && lost_data->count > 1;
    if (!requester.retries_lack_their_start && !lacks_responses) return std::nullopt;

    const OneWay it{summary, requester.retries_lack_their_start ? summary.requester : 1 - summary.requester};
    const std::uint32_t full = bytes_in(summary.path_mtu.value_or(PathMtu::mtu4096));
    if (it.sender.traffic.has_full_packet || it.sender.traffic.largest_payload >= full || is_infiniband(it))
        return std::nullopt;
    return narrow_hop(it, summary, Certainty::likely, requester.history.first_retry.frame, full,
                      fmt::format("Every retry lacks the same packets, and no packet from {} with more than {} of "
                                  "payload reaches the capture point.",
                                  it.from, counted(it.sender.traffic.largest_payload, "byte")));
}

std::vector<RootCause> find_silence_causes(const ConnectionSummary& summary) {
    const ConnectionEnd& requester = summary.ends.at(summary.requester);
    if (requester.is_answered_in_vain) return find_return_causes(summary);
    if (summary.failed) return find_request_causes(summary, *summary.failed);
    if (summary.cm && summary.cm->unanswered != 0) return find_cm_causes(summary, *summary.cm);
    if (auto cause = find_evident_cause(summary, summary.requester)) return {std::move(*cause)};
    if (summary.unanswered_mad == 0) return {};
    return {{.kind = &root_causes::mad_timeout,
             .certainty = Certainty::proven,
             .frames = {summary.unanswered_mad},
             .message = fmt::format("A management request between {} and {} timed out without a complete response.",
                                    to_string(summary.ends[0].address), to_string(summary.ends[1].address)),
             .check = "See the finding on that frame, and check that an agent for its class runs on the receiver."}};
}

}  // namespace rdmascope
