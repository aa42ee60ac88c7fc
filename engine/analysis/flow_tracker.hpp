// Sorts data packets into flows, pairs the flows, and feeds each one's stream.
#pragma once

#include "engine/analysis/flow_ending.hpp"

namespace rdmascope {

class FlowTracker {
public:
    FlowTracker(const AnalysisLimits& limits, ConnectionTable& table, FindingQueue& findings, Sink& sink)
        : limits_{limits}, table_{table}, matchmaker_{table}, outlets_{findings, sink, matchmaker_, stalls_} {}

    /// Fills in the event's owner and what it resends. `damaged` says that a checksum finding awaits the packet's
    /// fate. `out` holds the first stage's findings, and gets more.
    void follow(PacketEvent& event, bool damaged, std::vector<Finding>& out);

    /// CM names the QP that end `sender` of the connection will send to.
    Flow& announce(Connection& connection, std::size_t sender, Qpn dest_qp, const Agreement& agreed);

    /// CM has rejected the connection, so its QPNs are free.
    void abandon(const Connection& connection);

    /// CM is closing the connection in good order.
    void close(const Connection& connection, Time time);

    void finish(const CaptureEnd& end);

    const std::vector<Stall>& stalls() const { return stalls_; }

private:
    Flow& follow_notice(const Observed& on);
    Flow& flow_for(const Observed& on, std::vector<Finding>& out);
    Flow& settle_fork(Flow& responder, const Response& response);
    Flow& replace(Flow& flow);
    void retire_peer(const Flow& ended);
    void split(Flow& flow);
    void follow_request(Flow& flow, PacketEvent& event, bool damaged, std::vector<Finding>& out);
    Stream::Passage feed(Flow& flow, const Request& request);
    Stream::Passage add_request(Flow& flow, const Request& request);
    void follow_response(Flow& flow, const PacketEvent& event, bool damaged, std::vector<Finding>& out);
    void seek_requester(Flow& responder, const Response& response);
    void pair(Flow& one, Flow* other);
    void deliver_unmatched(Flow& responder);
    void deliver(Flow& requester, const Response& response);
    void settle_responses(Flow* responder, std::optional<Psn> resent_from);

    const AnalysisLimits& limits_;
    ConnectionTable& table_;
    Matchmaker matchmaker_;
    std::vector<Stall> stalls_;
    FlowReporter::Outlets outlets_;
    std::size_t pending_ = 0;  ///< the outstanding requests of all flows
};

}  // namespace rdmascope
