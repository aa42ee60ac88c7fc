// Plays a plan once. It has no I/O and no clock: the caller carries frames and tells the time.
#pragma once

#include "engine/wire/editing/injector.hpp"
#include "replay/player/matching/expectations.hpp"
#include "replay/player/repeater.hpp"
#include "replay/player/step_queue.hpp"
#include "replay/player/tcp/side_player.hpp"

namespace rdmascope::replay {

struct PlayOptions {
    Duration patience = std::chrono::seconds{30};     ///< for an awaited packet; longer than usual ACK timeouts
    Duration quiet = std::chrono::milliseconds{100};  ///< how long to keep receiving after the last step
    std::optional<double> speed;  ///< of the recorded timing; without it, as fast as the peer answers

    /// The peer runs on its own clock, and remembers earlier replays.
    bool is_live = false;
    Round round;

    /// A request that gets no response counts as done after this long.
    Duration settling_time = std::chrono::milliseconds{100};

    /// The shortest wait that an RNR NAK can ask for is 10 us, in which no application posts a receive.
    Duration min_rnr_wait = std::chrono::milliseconds{5};

    /// A program in the lab has this long to end after the last packet.
    Duration time_to_exit = std::chrono::seconds{5};

    /// Otherwise a peer that does not open the side channel is taken to use the recorded QPNs and PSNs.
    bool needs_side_channel = false;
    std::optional<Hosts> tcp_hosts;  ///< if the side channel has other addresses than the RDMA packets

    /// Gets each packet of the plan on its way out, under its step's frame. The player does not know what it does.
    Injector* injector = nullptr;

    /// Is called with the share of a round's steps that are done.
    std::function<void(double)> on_progress;
};

/// How long a recorded interval lasts at that speed. It is a year at most, so that sums cannot overflow.
inline Duration at_speed(Duration recorded, double speed) {
    using Seconds = std::chrono::duration<double>;
    constexpr Seconds longest = std::chrono::years{1};
    return std::chrono::duration_cast<Duration>(std::clamp(Seconds{recorded} / speed, -longest, longest));
}

/// Its bytes last until the player is asked for the next frame.
struct LiveFrame {
    FrameNumber frame = 0;  ///< of its step
    Bytes bytes;
    ClientId client{};
};

class Player {
public:
    /// `target` may be null if the plan has no commands.
    Player(const Plan& plan, const Hosts& hosts, Target* target, const PlayOptions& options);

    /// Goes on until it has a frame to send, or must wait. Throws if the target fails a command.
    std::optional<LiveFrame> poll_transmit(Time now);

    /// Throws if the peer sends far more than the trace holds.
    void on_frame(Time now, Bytes frame);

    /// Takes the target's reports. poll_transmit() does that too.
    void collect_reports();

    /// The peer has failed, so packets are awaited only for a moment from now on.
    void lose_patience(Time now);

    /// When to call poll_transmit() again if nothing arrives. Nothing once the replay is over.
    std::optional<Time> next_deadline() const;

    const Result& result() const { return result_; }
    Result take_result() && { return std::move(result_); }

private:
    struct ChannelState {
        Expectations expectations;
        bool has_diverged = false;
        bool is_abandoned = false;
        std::size_t forgotten_before = 0;
    };

    struct WaitingFrame {
        FrameNumber frame = 0;
        ByteVector bytes;
        ClientId client{};
    };

    /// The part of a region that a channel's requests have named.
    struct Span {
        std::uint64_t first = UINT64_MAX;
        std::uint64_t end = 0;
    };

    static std::vector<ChannelState> channels_of(const Plan& plan);

    const Step* next_step(Time now);
    void prefetch_coming_steps() const;  // in player_prefetch.cpp
    bool forget_old_steps(Time now);
    std::optional<LiveFrame> poll_steps(Time now);
    std::optional<LiveFrame> poll_side_channel(Time now);
    std::optional<LiveFrame> poll_repeat(Time now);
    std::optional<LiveFrame> poll_injected(Time now);
    std::optional<LiveFrame> perform(const Step& step, Time now);
    void on_done(const Step& step, const Done& done);
    std::optional<Divergence> on_arrival(const Arrival& arrival, Time now);
    void diverge(Divergence divergence);
    void answer_dreq(const Body& dreq, ClientId client);
    std::optional<LiveFrame> frame_for(const Step& step);
    LiveFrame hand_out(WaitingFrame frame);
    LiveFrame count_as_sent(LiveFrame frame);

    void on_tcp_frame(Time now, Bytes frame);
    bool awaits_side_channel(const Step& step, const TcpStep& tcp, Time now);
    void give_up_side_channel(const Step& step, const TcpStep& tcp);
    void abandon_all();
    void fail_side_channel();
    Duration long_enough(Duration pause) const;

    bool must_wait(const Step& step, Time now);
    bool awaits_packet(ChannelState& channel, Time now) { return awaits_packet_before(steps_.index(), channel, now); }
    bool awaits_packet_before(std::size_t index, ChannelState& channel, Time now);
    bool peer_seems_dead() const;
    void stall(const Step& awaited);
    bool awaits_due_time(const Step& step, Time now);
    bool awaits_idle_memory(const Step& step, Time now);
    bool has_waited(Duration duration, Time now);
    void finish(Time now);

    const Plan& plan_;
    Target* target_;
    PlayOptions options_;
    Translation translation_;
    Repeater repeater_;
    SidePlayer side_;
    bool plays_side_channel_;
    std::vector<ChannelState> channels_;
    StepQueue steps_;
    ByteVector room_;  ///< for the latest frame
    std::multimap<Time, WaitingFrame> injected_;
    std::deque<WaitingFrame> extra_dreps_;  ///< DREPs that the trace lacks
    std::map<RegionId, std::map<ChannelId, Span>> busy_memory_;
    std::set<ClientId> kept_waiting_;  ///< the peer has retransmitted to them since their latest packet
    std::set<ClientId> held_up_;       ///< that were kept waiting throughout the stall of another client
    std::size_t old_steps_checked_ = 0;
    std::size_t finished_channels_ = 0;
    const Step* pending_command_ = nullptr;
    const Step* awaited_ = nullptr;
    std::optional<Time> deadline_;
    std::optional<Time> step_due_;
    std::optional<std::pair<Time, Time>> start_;  ///< live, and recorded
    Time latest_traffic_{};
    std::optional<Time> latest_request_;  ///< of ours, until a response comes
    Duration slowest_response_{};
    std::uint32_t stalls_in_silence_ = 0;
    bool is_over_ = false;
    Result result_;
};

}  // namespace rdmascope::replay
