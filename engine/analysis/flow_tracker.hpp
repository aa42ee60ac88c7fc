// Follows data packets: their flows, PSNs and answers.
#pragma once

#include "engine/analysis/finding_queue.hpp"
#include "engine/analysis/matchmaker.hpp"

namespace rdmascope {

class FlowTracker {
public:
    FlowTracker(ConnectionTable& table, FindingQueue& findings, Sink& sink)
        : table_{table}, findings_{findings}, sink_{sink}, matchmaker_{table} {}

    /// `damaged` says that a checksum finding awaits the packet's fate. New findings are added to `out`.
    Owner follow(const Observed& on, bool damaged, std::vector<Finding>& out);

    /// Whether the packet's connection has begun a recovery since `frame`, which would make it send the
    /// same bytes again.
    bool has_recovered_since(const Packet& packet, FrameNumber frame);

    /// CM names the QP that end `sender` of the connection will send to.
    Flow& announce(Connection& connection, std::size_t sender, Qpn dest_qp, std::optional<Psn> first_psn,
                   FrameNumber frame);

    /// CM has rejected the connection, so its QPNs are free.
    void abandon(const Connection& connection);

    /// CM is closing the connection in good order.
    void close(const Connection& connection);

    void finish();

private:
    Flow* flow_for(const Observed& on, std::vector<Finding>& out);
    void follow_request(Flow& flow, const Observed& on, bool damaged, std::vector<Finding>& out);
    void follow_repeat(Flow& flow, const Observed& on, std::vector<Finding>& out);
    void await_answer(Flow& flow, const Request& request, bool is_repeat);
    void follow_response(Flow& flow, const Observed& on, bool damaged, std::vector<Finding>& out);
    void seek_requester(Flow& responder, const Response& response);
    void pair(Flow& one, Flow* other);
    void deliver_unmatched(Flow& responder);
    void deliver(Flow& requester, const Response& response);
    void conclude(const Request& request, const Response& response);
    void excuse_responses(Flow* responder);

    ConnectionTable& table_;
    FindingQueue& findings_;
    Sink& sink_;
    Matchmaker matchmaker_;
};

/// From this many sends without an answer on, a request counts as unanswered.
inline constexpr std::uint32_t unanswered_sends = 3;

}  // namespace rdmascope
