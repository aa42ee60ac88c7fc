// Compares a responder's count of messages with the requests.
#pragma once

#include "engine/analysis/events/reporter.hpp"
#include "engine/analysis/scoreboard/packets.hpp"
#include "engine/base/lazy_box.hpp"

namespace rdmascope {

namespace rules {
extern const Rule msn_sequence;
}

/// An MSN counts at least the messages that its response acknowledges, and at most those that have been sent. The
/// two counts differ by a constant, which each response narrows down.
class MsnCheck {
public:
    /// The next request is the connection's first, so the constant is 0.
    void expect_start();

    /// Gives a new request its counts. `follows` says that the capture lacks nothing before it.
    void count(Request& request, bool follows, Reporter& report);

    /// For the first response to `request`. After a retry, which mirror copies may hide, the responder may have had
    /// requests that the tap has yet to see again.
    void check(const Request& request, const Response& response, bool may_have_retried, Reporter& report);

    void finish(Reporter& report);

private:
    /// The constants that every response so far allows. Like the MSN, they wrap at 24 bits.
    struct Offsets {
        Psn min;
        Psn max;
        bool is_known = false;
        bool is_possible = true;

        void narrow(Psn msn, std::uint32_t acknowledged, std::uint32_t sent);
    };

    /// An MSN that counts too many messages, unless the next request shows that the capture lost some.
    LazyBox<std::optional<Finding>> excess_;
    Offsets conforming_;
    Offsets without_plain_writes_;
    std::uint32_t messages_ = 0;
    std::uint32_t plain_writes_ = 0;
    RelativePsn unbroken_from_ = 0;
    Psn latest_msn_;
    bool is_young_ = false;  ///< requests from before unbroken_from_ may still await their answers
    bool has_moved_ = false;
    bool has_reported_ = false;
    FrameNumber latest_checked_ = 0;
};

}  // namespace rdmascope
