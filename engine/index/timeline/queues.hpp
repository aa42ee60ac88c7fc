// What one requester and its responder hold, as far as the packets that have passed the capture point show it.
#pragma once

#include "engine/index/timeline/connection_packets.hpp"

namespace rdmascope {

/// PSNs are the dialogue's relative ones.
class Queues {
public:
    /// A READ or atomic whose last response has not passed.
    struct RdAtomic {
        std::size_t index = 0;
        std::int64_t next = 0;  ///< the PSN of the response that is due
        std::int64_t end = 0;
    };

    Queues(const ConnectionPackets& connection_packets, std::size_t requester)
        : packets_{connection_packets}, requester_{requester} {}

    /// As they stand once that packet has passed.
    static Queues after(const ConnectionPackets& connection_packets, std::size_t requester, std::size_t index);

    /// Takes each packet of the dialogue in turn.
    void follow(std::size_t index);

    bool has_begun() const { return has_begun_; }
    std::int64_t sent_end() const { return sent_end_; }
    std::int64_t acknowledged_before() const;
    std::int64_t in_flight() const;

    /// By the responder.
    std::int64_t expected() const { return expected_; }
    std::optional<std::uint32_t> msn() const { return msn_; }

    /// Nothing before the first ACK, and if the responder does not count them.
    std::optional<std::uint32_t> credits() const { return credits_; }
    bool has_failed() const { return has_failed_; }
    const std::deque<RdAtomic>& rd_atomics() const { return rd_atomics_; }

    /// The indices of the oldest requests without an answer, each at its latest sending.
    std::vector<std::size_t> unacknowledged(std::size_t most) const;

private:
    void on_request(std::size_t index);
    void on_response(std::size_t index);

    const ConnectionPackets& packets_;
    std::size_t requester_;
    std::size_t followed_ = 0;
    bool has_begun_ = false;
    bool has_failed_ = false;
    std::int64_t sent_end_ = 0;
    std::int64_t answered_before_ = 0;
    std::int64_t expected_ = 0;
    std::optional<std::uint32_t> msn_;
    std::optional<std::uint32_t> credits_;
    std::deque<RdAtomic> rd_atomics_;
};

}  // namespace rdmascope
