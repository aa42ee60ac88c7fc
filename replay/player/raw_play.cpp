#include "replay/player/raw_play.hpp"

#include <cmath>

#include "engine/wire/neighbour.hpp"
#include "replay/os/waiting.hpp"

namespace rdmascope::replay {
namespace {

/// A peer that floods us must not keep us from sending.
constexpr int max_received_at_once = 1 << 12;

/// This many frames go to the kernel in one system call.
constexpr std::size_t batch_size = 64;

class RawSender {
public:
    RawSender(EthernetPort& port, const Translation& translation, std::size_t clients, const PlayOptions& options)
        : port_{port}, translation_{translation}, options_{options} {
        result_.clients.resize(clients);
    }

    void begin_round() { round_start_.reset(); }

    /// The bytes must last until flush().
    void send(Bytes frame, const Moment& recorded, ClientId client) {
        std::uint64_t& sent = result_.clients[raw(client)].sent;
        if (options_.speed || options_.injector != nullptr) {
            sent += send_when_due(frame, recorded);
        } else {
            ++sent;
            batch_.push_back(frame);
        }
        if (++steps_done_ % batch_size == 0 || options_.speed) flush();
    }

    void flush() {
        put_on_link(batch_);
        batch_.clear();
        receive();
    }

    Result finish() && {
        if (!delayed_.empty()) wait_until(delayed_.rbegin()->first);
        // If the peer has sent nothing so far, the wait for it counts from our first frame.
        wait_until((result_.received > 0 || port_.is_tapped() ? clock_now() : first_sent_) + options_.quiet);
        return std::move(result_);
    }

private:
    /// Returns how many frames the injector has made of it.
    std::size_t send_when_due(Bytes frame, const Moment& recorded) {
        if (!round_start_) round_start_ = {clock_now(), recorded.time};
        if (options_.speed)
            wait_until(round_start_->first + at_speed(recorded.time - round_start_->second, *options_.speed));
        if (options_.injector == nullptr) {
            put_on_link({&frame, 1});
            return 1;
        }
        const Time now = clock_now();
        auto copies = options_.injector->apply({.number = recorded.frame, .bytes = frame});
        for (auto& [delay, bytes] : copies) delayed_.emplace(now + delay, std::move(bytes));
        send_delayed(now);
        return copies.size();
    }

    void put_on_link(std::span<const Bytes> frames) {
        if (result_.sent == 0) first_sent_ = clock_now();
        port_.send_all(frames);
        result_.sent += frames.size();
    }

    void send_delayed(Time due) {
        for (; !delayed_.empty() && delayed_.begin()->first <= due; delayed_.erase(delayed_.begin()))
            put_on_link(std::array{Bytes{delayed_.begin()->second}});
    }

    void wait_until(Time time) {
        while (clock_now() < time) {
            if (!port_.has_backlog())
                wait_for({readable(port_.descriptor())},
                         delayed_.empty() ? time : std::min(time, delayed_.begin()->first));
            send_delayed(std::min(clock_now(), time));
            receive();
        }
        send_delayed(time);
    }

    void receive() {
        throw_if_interrupted();
        for (int count = 0; count < max_received_at_once; ++count) {
            const auto frame = port_.receive();
            if (!frame) return;
            if (!unwrap(LinkType::ethernet, *frame)) continue;
            ++result_.received;
            const auto addresses = ip_addresses_in(*frame);
            if (const auto client = addresses ? translation_.party_at(addresses->second).receiver() : std::nullopt)
                ++result_.clients[raw(*client)].received;
        }
    }

    EthernetPort& port_;
    const Translation& translation_;
    const PlayOptions& options_;
    std::uint64_t steps_done_ = 0;
    std::optional<std::pair<Time, Time>> round_start_;  ///< live, and recorded
    Time first_sent_{};
    std::vector<Bytes> batch_;
    std::multimap<Time, ByteVector> delayed_;  ///< by the injector
    Result result_;
};

struct BuiltFrame {
    Bytes bytes;
    Moment recorded;
    ClientId client{};
};

struct BuiltBatch {
    std::vector<std::unique_ptr<Byte[]>> rooms;
    std::vector<BuiltFrame> frames;
    double progress = 0;
};

/// Returns the size of the frames.
std::size_t add_frames(const StepBatch& batch, Translation& translation, BuiltBatch& built) {
    std::size_t size = 0;
    for (const Step& step : batch.steps) size += FrameBuilder::room_for(std::get<Transmit>(step.action).body.size());
    MutableBytes room{built.rooms.emplace_back(std::make_unique_for_overwrite<Byte[]>(size)).get(), size};
    for (const Step& step : batch.steps) {
        const auto& transmit = std::get<Transmit>(step.action);
        const Bytes frame = translation.to_live(step.channel, transmit, room).value();
        built.frames.push_back({frame, {step.frame, step.time}, transmit.party.client});
        room = room.subspan(frame.size());
    }
    built.progress = batch.extent.progress;
    return size - room.size();
}

std::optional<BuiltBatch> build_batch(const NextBatch& next_steps, Translation& translation) {
    constexpr std::size_t worth_handing_over = std::size_t{1} << 20;
    BuiltBatch built;
    for (std::size_t size = 0; size < worth_handing_over;) {
        const auto steps = next_steps();
        if (!steps) break;
        size += add_frames(*steps, translation, built);
    }
    return built.frames.empty() ? std::nullopt : std::optional{std::move(built)};
}

/// The kernel's work for each frame sets the pace, so another thread builds the frames of a long trace.
void send_round(const Plan& plan, Translation& translation, RawSender& sender, const PlayOptions& options) {
    Producer<BuiltBatch> batches{[&, steps = batches_of(plan)] { return build_batch(steps, translation); },
                                 batches_ahead(plan)};
    for (double progress = 0; auto batch = batches.next();) {
        for (double done = 0; const BuiltFrame& frame : batch->frames) {
            sender.send(frame.bytes, frame.recorded, frame.client);
            if (options.on_progress)
                options.on_progress(
                    std::lerp(progress, batch->progress, ++done / static_cast<double>(batch->frames.size())));
        }
        sender.flush();
        progress = batch->progress;
        batches.give_back(std::move(*batch));
    }
}

}  // namespace

Result play_raw(const Plan& plan, const Hosts& hosts, EthernetPort& port, const PlayOptions& options,
                std::uint32_t rounds) {
    Translation translation{plan, hosts, {}};
    RawSender sender{port, translation, plan.client_count(), options};
    for (std::uint32_t round = 0; round < rounds; ++round) {
        sender.begin_round();
        send_round(plan, translation, sender, options);
    }
    Result result = std::move(sender).finish();
    result.rounds = rounds;
    return result;
}

}  // namespace rdmascope::replay
