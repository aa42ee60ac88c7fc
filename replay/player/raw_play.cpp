#include "replay/player/raw_play.hpp"

#include "replay/os/waiting.hpp"

namespace rdmascope::replay {
namespace {

/// A peer that floods us must not keep us from sending.
constexpr int most_heard_at_once = 1 << 12;

class RawSender {
public:
    RawSender(EthernetPort& port, const PlayOptions& options, std::uint64_t steps)
        : port_{port}, options_{options}, steps_{steps} {}

    void send(const Sealer::Batch& batch) {
        if (options_.speed || options_.injector != nullptr) {
            for (std::size_t at = 0; at < batch.frames.size(); ++at)
                send_in_its_time(batch.frames[at], batch.recorded[at]);
        } else {
            put_on_link(batch.frames);
            count_steps(batch.frames.size());
        }
        listen();
    }

    Result finish() && {
        if (!held_.empty()) wait_until(held_.rbegin()->first);
        // A peer that has kept silent through the whole of that time is not listened for any longer.
        wait_until((result_.received > 0 || port_.is_tapped() ? clock_now() : first_sent_) + options_.quiet);
        return std::move(result_);
    }

private:
    void send_in_its_time(const ByteVector& frame, const Moment& recorded) {
        if (taken_ % steps_ == 0) round_start_ = {clock_now(), recorded.time};
        if (options_.speed)
            wait_until(round_start_.first + at_speed(recorded.time - round_start_.second, *options_.speed));
        if (options_.injector == nullptr) {
            put_on_link({&frame, 1});
        } else {
            const Time now = clock_now();
            for (auto& [delay, bytes] : options_.injector->apply({.number = recorded.frame, .bytes = frame}))
                held_.emplace(now + delay, std::move(bytes));
            release_held(now);
        }
        count_steps(1);
    }

    void count_steps(std::uint64_t count) {
        taken_ += count;
        if (options_.on_progress)
            options_.on_progress(static_cast<double>((taken_ - 1) % steps_ + 1) / static_cast<double>(steps_));
    }

    void put_on_link(std::span<const ByteVector> frames) {
        if (result_.sent == 0) first_sent_ = clock_now();
        port_.send_all(frames);
        result_.sent += frames.size();
    }

    void release_held(Time due) {
        for (; !held_.empty() && held_.begin()->first <= due; held_.erase(held_.begin()))
            put_on_link({&held_.begin()->second, 1});
    }

    void wait_until(Time time) {
        while (clock_now() < time) {
            if (!port_.has_backlog())
                wait_for({readable(port_.descriptor())}, held_.empty() ? time : std::min(time, held_.begin()->first));
            release_held(std::min(clock_now(), time));
            listen();
        }
        release_held(time);
    }

    void listen() {
        throw_if_interrupted();
        for (int count = 0; count < most_heard_at_once; ++count) {
            const auto frame = port_.receive();
            if (!frame) return;
            result_.received += unwrap(LinkType::ethernet, *frame) ? 1U : 0U;
        }
    }

    EthernetPort& port_;
    const PlayOptions& options_;
    std::uint64_t steps_;  ///< of a round
    std::uint64_t taken_ = 0;
    std::pair<Time, Time> round_start_;  ///< live, and recorded
    Time first_sent_{};
    std::multimap<Time, ByteVector> held_;
    Result result_;
};

}  // namespace

Result play_raw(const Plan& plan, const RawSteps& steps, const Hosts& hosts, EthernetPort& port,
                const PlayOptions& options, std::uint32_t rounds) {
    RawSender sender{port, options, steps.count};
    for (Sealer sealer{plan, hosts, steps, rounds}; const Sealer::Batch* batch = sealer.next();) sender.send(*batch);
    Result result = std::move(sender).finish();
    result.rounds = rounds;
    return result;
}

}  // namespace rdmascope::replay
