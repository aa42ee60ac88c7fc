// Measures how long the server alone holds one operation.
//
// A packet that passes the capture point towards the server takes effect one round trip later, as seen from there. So
// every time here is that of a packet from the server, or of one that the server could have sent at the earliest. The
// distance to the server cancels out, and the result is the same wherever the capture point is.
#pragma once

#include <optional>

#include "engine/base/time.hpp"

namespace rdmascope::protocols {

/// The last packet of a message passed at `sent`, and its ACK came back `round_trip` later.
struct Delivery {
    Time sent{};
    Duration round_trip{};

    Time done() const { return sent + round_trip; }
};

class ServerClock {
public:
    /// The server has the whole request. Only the first call counts, and only before the server acts.
    void start(const Delivery& request) {
        if (state_ != State::waiting) return;
        state_ = State::running;
        idle_since_ = request.done();
        round_trip_ = request.round_trip;
    }

    /// The clock stands still while an RDMA READ or WRITE of the operation is under way. The wait for a
    /// retransmission is the network's too.
    void begin_transfer(Time time, bool is_retransmission) {
        if (state_ == State::waiting) give_up();
        if (transfers_++ == 0 && !is_retransmission) total_ += idle_until(time);
    }

    /// For the last READ response, or the ACK of a WRITE.
    void end_transfer(Time time) {
        if (--transfers_ == 0) idle_since_ = time + round_trip_;
    }

    /// The capture lacks a packet that the measurement needs.
    void give_up() { state_ = State::unknown; }

    std::optional<Duration> time_until_reply(Time time) const {
        if (state_ != State::running) return std::nullopt;
        return total_ + (transfers_ == 0 ? idle_until(time) : Duration{});
    }

private:
    enum class State : std::uint8_t { waiting, running, unknown };

    Duration idle_until(Time time) const { return std::max(time - idle_since_, Duration{}); }

    State state_ = State::waiting;
    std::uint32_t transfers_ = 0;
    Time idle_since_{};
    Duration round_trip_{};
    Duration total_{};
};

}  // namespace rdmascope::protocols
