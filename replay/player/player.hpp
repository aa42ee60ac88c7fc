// Plays a plan. It has no I/O and no clock: the caller carries frames and tells the time.
#pragma once

#include "replay/player/expectations.hpp"

namespace rdmascope::replay {

enum class Outcome : std::uint8_t { matched, diverged, stalled };

std::string_view to_string(Outcome outcome);

struct Result {
    Outcome outcome = Outcome::matched;
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    std::vector<Divergence> divergences;  ///< a stall is one, which got nothing
    std::vector<Completed> completions;   ///< each has the frame that started its message as its ID
};

struct Timing {
    Duration patience = std::chrono::seconds{30};     ///< for an awaited packet; longer than usual ACK timeouts
    Duration quiet = std::chrono::milliseconds{100};  ///< to listen on after the last step
};

struct LiveFrame {
    FrameNumber frame = 0;  ///< of its step
    ByteVector bytes;
};

class Player {
public:
    Player(const Plan& plan, const Hosts& hosts, Target& target, Timing timing = {});

    /// Goes on until it has a frame to send, or must wait. Throws if the target fails a command.
    std::optional<LiveFrame> poll_transmit(Time now);
    void on_frame(Bytes frame);

    /// Takes the target's reports. poll_transmit() does that too.
    void collect_reports();

    /// When to call poll_transmit() again if nothing arrives. Nothing once the replay is over.
    std::optional<Time> next_deadline() const { return deadline_; }

    const Result& result() const { return result_; }

private:
    struct Lane {
        Expectations expectations;
        bool has_diverged = false;
        bool is_abandoned = false;
    };

    bool must_wait(Lane& lane, Time now);
    bool has_waited(Duration duration, Time now);
    void finish(Time now);

    const Plan& plan_;
    Target& target_;
    Timing timing_;
    Translation translation_;
    std::vector<Lane> lanes_;
    std::size_t next_step_ = 0;
    std::size_t settled_lanes_ = 0;
    const Step* pending_command_ = nullptr;
    std::optional<Time> deadline_;
    bool is_over_ = false;
    Result result_;
};

}  // namespace rdmascope::replay
