// The messages of one requester: what its application posted, and when that completed.
#pragma once

#include "engine/analysis/message/msn_check.hpp"
#include "engine/analysis/message/working_keys.hpp"
#include "engine/analysis/scoreboard/scoreboard.hpp"
#include "engine/base/histogram.hpp"

namespace rdmascope {

namespace rules {
extern const Rule response_opcode;
}

/// For the first packet of a message or of a READ's data, when it passes for the first time.
MessageEvent message_starting_with(const Observed& on, FlowId flow);

class MessageTracker {
public:
    /// The next request is the connection's first.
    void expect_start() { msn_.expect_start(); }

    /// For a request beyond the highest PSN so far, before the scoreboard keeps it.
    void on_new_request(Request& request, Arrival arrival, const Scoreboard& board, Reporter& report);

    /// Before the scoreboard takes the response. `may_have_retried` says that the responder may have had requests
    /// that the capture point has yet to see again.
    void on_response(const Response& response, const Scoreboard& board, bool may_have_retried, Reporter& report);

    /// The response has the request's PSN or a later one. `drawn` is when the request with its PSN was sent.
    void on_acknowledged(const Request& request, const Response& response, Time drawn, Reporter& report);

    /// `request` is the last packet of its message.
    void on_completed(const Request& request, const Response& response, Reporter& report);

    void finish(Reporter& report) { msn_.finish(report); }

    const Histogram& latency() const { return latency_; }
    const WorkingKeys& working_keys() const { return working_keys_; }

    /// The largest payload that has got through. Nothing if no request was acknowledged.
    std::optional<std::uint32_t> largest_acknowledged() const { return largest_acknowledged_; }

private:
    MsnCheck msn_;
    Histogram latency_;
    WorkingKeys working_keys_;
    Moment message_began_;
    std::optional<std::uint32_t> largest_acknowledged_;
    bool is_out_of_credits_ = false;
};

}  // namespace rdmascope
