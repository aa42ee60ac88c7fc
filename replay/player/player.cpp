#include "replay/player/player.hpp"

#include <fmt/format.h>

#include "engine/base/errors.hpp"
#include "engine/wire/conformance.hpp"
#include "replay/player/matching/compare.hpp"

namespace rdmascope::replay {
namespace {

/// After this many channels have stalled without any packet from a live peer, the others are not waited for.
constexpr std::uint32_t max_stalls_in_silence = 2;

// These are fractions of the time to wait for a packet, so that --timeout sets them.
constexpr int tcp_timeouts_per_wait = 50;
constexpr int optional_connects_per_wait = 10;

/// A few bytes of a trace can ask the peer for gigabytes.
std::uint64_t frame_limit(std::size_t steps) {
    return 64 * steps + 1'000'000;
}

/// The memory that the peer's application touches in this step.
std::optional<std::pair<Place, std::size_t>> memory_touched_by(const Step& step) {
    if (const auto* inspect = std::get_if<Inspect>(&step.action)) return {{inspect->place, inspect->data.size()}};
    const auto* write = std::get_if<WriteMemory>(std::get_if<Command>(&step.action));
    if (write == nullptr) return std::nullopt;
    return {{{write->region, write->offset}, write->data.size()}};
}

/// Other channels may use that memory too, so such a step is played even if its own channel has been given up.
bool sets_up_memory(const Step& step) {
    const auto* command = std::get_if<Command>(&step.action);
    return std::get_if<RegisterRegion>(command) != nullptr || std::get_if<WriteMemory>(command) != nullptr;
}

/// Whether the step puts a packet on the wire, at one end or the other.
bool is_paced(const Step& step) {
    const auto* command = std::get_if<Command>(&step.action);
    return std::holds_alternative<Transmit>(step.action) || std::get_if<PostSend>(command) != nullptr ||
           std::get_if<Connect>(command) != nullptr || std::get_if<Disconnect>(command) != nullptr ||
           std::get_if<SendMad>(command) != nullptr;
}

}  // namespace

Player::Player(const Plan& plan, const Hosts& hosts, Target* target, const PlayOptions& options)
    : plan_{plan},
      target_{target},
      options_{options},
      translation_{plan, hosts, options.round},
      repeater_{options.min_rnr_wait},
      side_{plan, hosts, options.tcp_hosts.value_or(hosts), options.round,
            std::max<Duration>(options.patience / tcp_timeouts_per_wait, std::chrono::milliseconds{1})},
      plays_side_channel_{!plan.side_channels.empty() && !options.round.skips_side_channels},
      channels_{channels_of(plan)},
      steps_{plan, [this](std::size_t index, const Step& step) {
                 if (!std::holds_alternative<TcpStep>(step.action))
                     channels_.at(raw(step.channel)).expectations.add(index, step);
             }} {
    result_.side_channel.was_skipped = options.round.skips_side_channels;
    result_.clients.resize(plan.client_count());
}

std::vector<Player::ChannelState> Player::channels_of(const Plan& plan) {
    std::vector<ChannelState> channels;
    channels.reserve(plan.channels.size());
    for (const Channel& channel : plan.channels) channels.push_back({Expectations{channel, plan.peer}});
    return channels;
}

std::optional<LiveFrame> Player::poll_transmit(Time now) {
    if (auto segment = poll_side_channel(now)) return segment;
    if (auto repeat = poll_repeat(now)) return repeat;
    if (auto due = poll_injected(now)) return due;
    if (auto frame = poll_steps(now)) return frame;
    return poll_side_channel(now);
}

std::optional<LiveFrame> Player::poll_side_channel(Time now) {
    auto frame = side_.poll_transmit(now);
    return frame ? std::optional{hand_out({0, std::move(*frame)})} : std::nullopt;
}

/// Null at the end of the plan, and while the next batch must wait.
const Step* Player::next_step(Time now) {
    if (steps_.present() == nullptr && !steps_.is_in_last_batch() && forget_old_steps(now)) steps_.next_batch();
    return steps_.present();
}

/// The steps of the batch before the present one are about to be freed, so their packets must have come. False while
/// one is awaited.
bool Player::forget_old_steps(Time now) {
    const std::size_t end = steps_.batch_start();
    for (const auto old = steps_.old_steps(); old_steps_checked_ < old.size(); ++old_steps_checked_) {
        const Step& step = old[old_steps_checked_];
        if (std::holds_alternative<TcpStep>(step.action)) continue;
        ChannelState& channel = channels_[raw(step.channel)];
        if (channel.forgotten_before == end) continue;
        if (awaits_packet_before(end, channel, now)) return false;
        channel.expectations.forget_before(channel.forgotten_before = end);
        repeater_.forget_before(end, step.channel);
    }
    old_steps_checked_ = 0;
    awaited_ = nullptr;
    return true;
}

std::optional<LiveFrame> Player::poll_steps(Time now) {
    for (collect_reports(); pending_command_ == nullptr && next_step(now) != nullptr; collect_reports()) {
        const Step& step = *steps_.present();
        if (!std::holds_alternative<Expect>(step.action) && must_wait(step, now)) return std::nullopt;
        steps_.advance();
        prefetch_coming_steps();
        if (options_.on_progress) options_.on_progress(steps_.progress());
        if (std::holds_alternative<TcpStep>(step.action)) {
            if (auto segment = poll_side_channel(now)) return segment;
        } else if (!channels_[raw(step.channel)].is_abandoned || (!result_.was_cut_short && sets_up_memory(step))) {
            if (auto frame = perform(step, now)) return frame;
        }
    }
    if (pending_command_ == nullptr) {
        if (steps_.is_in_last_batch()) finish(now);
    } else if (has_waited(std::max(options_.patience, PlayOptions{}.patience), now)) {
        throw InputError{fmt::format("the endpoint does not answer the command for frame {}", pending_command_->frame)};
    }
    return std::nullopt;
}

std::optional<LiveFrame> Player::poll_repeat(Time now) {
    auto step = repeater_.poll(now);
    while (step && channels_[raw(step->channel)].is_abandoned) step = repeater_.poll(now);
    std::optional<LiveFrame> frame;
    if (step) {
        frame = frame_for(*step);
    } else if (!extra_dreps_.empty()) {
        frame = hand_out(take_oldest(extra_dreps_).value());
    }
    if (!frame) return std::nullopt;
    ++result_.repeated;
    return count_as_sent(*frame);
}

std::optional<LiveFrame> Player::frame_for(const Step& step) {
    const auto& transmit = std::get<Transmit>(step.action);
    room_.resize(std::max(room_.size(), FrameBuilder::room_for(transmit.body.size())));
    const auto bytes = translation_.to_live(step.channel, transmit, room_);
    return bytes ? std::optional{LiveFrame{step.frame, *bytes, transmit.party.client}} : std::nullopt;
}

LiveFrame Player::hand_out(WaitingFrame frame) {
    room_ = std::move(frame.bytes);
    return {frame.frame, room_, frame.client};
}

LiveFrame Player::count_as_sent(LiveFrame frame) {
    ++result_.sent;
    ++result_.clients[raw(frame.client)].sent;
    kept_waiting_.erase(frame.client);
    return frame;
}

std::optional<LiveFrame> Player::perform(const Step& step, Time now) {
    ChannelState& channel = channels_[raw(step.channel)];
    if (const auto* command = std::get_if<Command>(&step.action)) {
        pending_command_ = &step;
        const auto readdressed = translation_.readdressed(*command);
        target_->submit(readdressed ? *readdressed : *command);
    } else if (const auto* inspect = std::get_if<Inspect>(&step.action);
               inspect != nullptr && result_.outcome == Outcome::matched) {
        pending_command_ = &step;
        target_->submit(ReadMemory{inspect->place.region, inspect->place.offset, inspect->data.size()});
    }
    const auto* transmit = std::get_if<Transmit>(&step.action);
    if (transmit == nullptr) return std::nullopt;
    if (plan_.peer != PeerKind::unheard) channel.expectations.on_sent(steps_.index() - 1, step);
    const auto frame = frame_for(step);
    if (!frame) return std::nullopt;

    if (options_.is_live && plan_.peer != PeerKind::unheard) repeater_.on_sent(steps_.index() - 1, step);
    if (options_.is_live && transmit->memory) {
        Span& span = busy_memory_[transmit->memory->region][step.channel];
        const std::uint64_t length = std::max<std::uint64_t>(transmit->body.headers().length, atomic_size);
        span = {std::min(span.first, transmit->memory->offset), std::max(span.end, transmit->memory->offset + length)};
    }
    latest_traffic_ = now;
    if (transmit->psn && !transmit->body.opcode().is_response()) latest_request_ = now;
    if (options_.injector == nullptr) return count_as_sent(*frame);
    for (auto& [delay, bytes] : options_.injector->apply({.number = step.frame, .bytes = frame->bytes}))
        injected_.emplace(now + delay, WaitingFrame{step.frame, std::move(bytes), frame->client});
    return poll_injected(now);
}

std::optional<LiveFrame> Player::poll_injected(Time now) {
    if (injected_.empty() || injected_.begin()->first > now) return std::nullopt;
    // The timeout for the peer's response starts now.
    if (pending_command_ == nullptr) deadline_.reset();
    return count_as_sent(hand_out(std::move(injected_.extract(injected_.begin()).mapped())));
}

void Player::collect_reports() {
    while (const auto report = target_ != nullptr ? target_->poll() : std::nullopt) {
        if (const auto* completed = std::get_if<Completed>(&*report)) {
            result_.completions.add({completed->channel, completed->completion});
        } else if (const auto* event = std::get_if<Event>(&*report)) {
            result_.events.push_back({channels_.at(raw(event->channel)).expectations.latest_frame(), *event});
        } else if (const Step* step = std::exchange(pending_command_, nullptr)) {
            deadline_.reset();
            on_done(*step, std::get<Done>(*report));
        }
    }
}

void Player::on_done(const Step& step, const Done& done) {
    // After a divergence the endpoint is not in the state that the plan counts on.
    const ChannelState& channel = channels_[raw(step.channel)];
    if (done.failure && !channel.has_diverged && !channel.is_abandoned)
        throw InputError{
            fmt::format("the endpoint cannot do its part for frame {}: {}", step.frame, done.failure->cause)};
    if (const auto* command = std::get_if<Command>(&step.action)) {
        translation_.learn(*command, done);
    } else if (const auto difference = compare_bytes("range", std::get<Inspect>(step.action).data, done.data)) {
        diverge({.frame = step.frame,
                 .expected = "the memory that was written" + difference->expected,
                 .got = "memory" + difference->got,
                 .client = client_of(step, plan_)});
    }
}

bool Player::must_wait(const Step& step, Time now) {
    step_due_.reset();
    if (const auto* tcp = std::get_if<TcpStep>(&step.action)) return awaits_side_channel(step, *tcp, now);
    ChannelState& channel = channels_[raw(step.channel)];
    if (awaits_packet(channel, now)) return true;
    if (channel.is_abandoned) return false;
    const auto* transmit = std::get_if<Transmit>(&step.action);
    if (transmit != nullptr && transmit->key_advertised_on &&
        awaits_packet(channels_[raw(*transmit->key_advertised_on)], now))
        return true;
    const bool is_request = transmit != nullptr && transmit->psn && !transmit->body.opcode().is_response();
    return (is_request && repeater_.is_in_rnr_wait(step.channel)) || awaits_due_time(step, now) ||
           awaits_idle_memory(step, now);
}

bool Player::awaits_side_channel(const Step& step, const TcpStep& tcp, Time now) {
    if (!plays_side_channel_) return false;
    // What we say may mean that our RDMA work is done.
    const bool is_peers_turn = tcp.kind == TcpStep::Kind::accept || tcp.kind == TcpStep::Kind::expect;
    if (!is_peers_turn && std::ranges::any_of(channels_, [&](ChannelState& it) { return awaits_packet(it, now); }))
        return true;
    if (std::exchange(awaited_, &step) != &step) deadline_.reset();
    if (side_.perform(tcp)) {
        deadline_.reset();
        return false;
    }

    // A design in a simulator has no TCP, and must not be kept waiting.
    const bool is_optional = !options_.needs_side_channel && !side_.is_in_use();
    const bool starts_without_it = tcp.kind == TcpStep::Kind::accept && result_.received > 0;
    const bool is_declined =
        side_.has_peer_closed(tcp) || (is_optional && (side_.was_refused(tcp) || starts_without_it));
    Duration patience = result_.outcome == Outcome::matched ? options_.patience : options_.quiet;
    if (is_optional && tcp.kind == TcpStep::Kind::connect) patience /= optional_connects_per_wait;
    if (!is_declined && !has_waited(patience, now)) return true;
    deadline_.reset();
    plays_side_channel_ = false;
    if (!side_.is_in_use()) side_.stop();
    result_.side_channel.was_skipped = is_optional;
    if (!is_optional) give_up_side_channel(step, tcp);
    return false;
}

void Player::give_up_side_channel(const Step& step, const TcpStep& tcp) {
    // After a divergence, the application is not expected to go on as recorded.
    if (result_.outcome != Outcome::matched) return;
    Divergence failure = side_.describe_failure(step.frame, tcp);
    failure.client = client_of(step, plan_);
    result_.add(std::move(failure),
                side_.has_peer_closed(tcp) || side_.was_refused(tcp) ? Outcome::diverged : Outcome::stalled);
    fail_side_channel();
}

/// Without the side channel's values, our packets would go to QPs and memory that the peer has not offered.
void Player::fail_side_channel() {
    result_.side_channel.has_failed = true;
    abandon_all();
}

void Player::abandon_all() {
    result_.was_cut_short = true;
    plays_side_channel_ = false;
    deadline_.reset();
    for (ChannelState& channel : channels_) channel.is_abandoned = true;
}

/// A pause that shows that a live peer has no more to send must be longer than its responses take.
Duration Player::long_enough(Duration pause) const {
    if (!options_.is_live || pause == Duration{}) return pause;
    return std::max(pause, std::min(2 * slowest_response_, options_.patience));
}

bool Player::peer_seems_dead() const {
    return options_.is_live && stalls_in_silence_ >= max_stalls_in_silence;
}

/// A channel whose packet does not come is given up, and the others go on.
bool Player::awaits_packet_before(std::size_t index, ChannelState& channel, Time now) {
    const Step* awaited = channel.is_abandoned ? nullptr : channel.expectations.awaited_before(index);
    if (awaited == nullptr) return false;
    if (std::exchange(awaited_, awaited) != awaited) deadline_.reset();
    if (!peer_seems_dead() && !has_waited(channel.has_diverged ? long_enough(options_.quiet) : options_.patience, now))
        return true;

    channel.is_abandoned = true;
    // The other clients of a UD QP lose their steps too.
    result_.was_cut_short |= !plan_.channels[raw(awaited->channel)].only_client();
    if (!channel.has_diverged) stall(*awaited);
    return false;
}

/// All clients wait for a packet that does not come. If the peer was retransmitting to one of them meanwhile, it may
/// have run out of retries. A later stall of that client then says nothing about the peer, and nor does the stall of a
/// client that was not waited for.
void Player::stall(const Step& awaited) {
    const auto& expect = std::get<Expect>(awaited.action);
    const auto client = expect.party.receiver();
    if (client && (held_up_.contains(*client) || (peer_seems_dead() && plan_.client_count() > 1))) {
        result_.clients[raw(*client)].was_held_up = true;
    } else {
        result_.add({awaited.frame, describe(expect.body, expect.psn), "nothing", awaited.channel, true, client},
                    Outcome::stalled);
    }
    ++stalls_in_silence_;
    if (client) kept_waiting_.erase(*client);
    held_up_.merge(kept_waiting_);
}

bool Player::awaits_due_time(const Step& step, Time now) {
    if (!options_.speed || !is_paced(step)) return false;
    if (!start_) start_ = {now, step.time};
    const Time due = start_->first + at_speed(step.time - start_->second, *options_.speed);
    if (due > now) step_due_ = due;
    return due > now;
}

/// A real device may still be at work on earlier requests for that memory.
bool Player::awaits_idle_memory(const Step& step, Time now) {
    const auto touched = memory_touched_by(step);
    if (!touched) return false;
    const auto& [place, length] = *touched;
    auto& users = busy_memory_[place.region];
    const Time settled_at = latest_traffic_ + long_enough(options_.settling_time);
    const bool is_idle = now >= settled_at;
    std::erase_if(
        users, [&](const auto& user) { return is_idle || channels_[raw(user.first)].expectations.is_all_answered(); });
    const auto overlaps = [first = place.offset, end = place.offset + length](const auto& user) {
        return user.second.first < end && first < user.second.end;
    };
    if (std::ranges::any_of(users, overlaps)) step_due_ = settled_at;
    return step_due_.has_value();
}

bool Player::has_waited(Duration duration, Time now) {
    if (!deadline_) deadline_ = now + duration;
    if (now < *deadline_) return false;
    deadline_.reset();
    return true;
}

void Player::finish(Time now) {
    for (; finished_channels_ < channels_.size(); ++finished_channels_) {
        if (awaits_packet(channels_[finished_channels_], now)) return;
        deadline_.reset();
    }
    is_over_ = is_over_ || (injected_.empty() && has_waited(long_enough(options_.quiet), now));
}

void Player::lose_patience(Time now) {
    options_.patience = std::min(options_.patience, options_.quiet);
    if (deadline_) deadline_ = std::min(*deadline_, now + options_.quiet);
}

std::optional<Time> Player::next_deadline() const {
    if (is_over_) return std::nullopt;
    const auto injection = injected_.empty() ? std::nullopt : std::optional{injected_.begin()->first};
    const auto retransmission = earliest(repeater_.next_deadline(), side_.next_deadline());
    return earliest(earliest(deadline_, step_due_), earliest(retransmission, injection));
}

void Player::on_tcp_frame(Time now, Bytes frame) {
    const auto segment = read_tcp_segment(find_innermost(LinkType::ethernet, frame));
    if (!segment || plan_.peer != PeerKind::application) return;
    auto divergence = side_.on_segment(now, *segment, translation_);
    result_.side_channel.unknown_port = side_.unknown_port();
    if (!divergence || result_.outcome != Outcome::matched) return;
    diverge(std::move(*divergence));
    fail_side_channel();
}

void Player::on_frame(Time now, Bytes frame) {
    const auto packet = decode(LinkType::ethernet, frame);
    if (!packet) return on_tcp_frame(now, frame);
    if (++result_.received > frame_limit(steps_.steps_read()))
        throw TargetError{fmt::format("gave up after {} frames from the endpoint, far more than the trace holds",
                                      frame_limit(steps_.steps_read()))};
    const Party party = translation_.party_of(*packet);
    if (!party.group) ++result_.clients[raw(party.client)].received;
    if (plan_.peer == PeerKind::unheard) return;
    latest_traffic_ = now;
    stalls_in_silence_ = 0;
    if (latest_request_ && packet->opcode.is_response())
        slowest_response_ = std::max(slowest_response_, now - std::exchange(latest_request_, std::nullopt).value());

    const auto report = [&](Divergence divergence) {
        divergence.client = party.receiver();
        diverge(std::move(divergence));
    };
    const FrameNumber latest = steps_.latest_frame();
    if (packet->faults.any() || !packet->has_bth || !packet->pad_fits()) {
        report({latest, "a well-formed packet", "one with a wrong checksum or length"});
    } else if (const auto arrival = translation_.from_live(*packet)) {
        if (auto divergence = on_arrival(*arrival, now)) report(std::move(*divergence));
    } else {
        const Body body{packet->transport()};
        const auto message = body.cm();
        // A kernel goes on closing the connections of an earlier replay.
        if (options_.is_live && message && message->kind != CmKind::req && message->kind != CmKind::sidr_req) {
            if (message->kind == CmKind::dreq) answer_dreq(body, party.client);
            return;
        }
        report({latest, "silence", describe(body, {}) + ", on no connection of the trace"});
    }
}

std::optional<Divergence> Player::on_arrival(const Arrival& arrival, Time now) {
    ChannelState& channel = channels_[raw(arrival.channel)];
    const Body& body = arrival.body;
    const auto message = body.cm();
    const bool is_dreq = message && message->kind == CmKind::dreq;
    if (options_.is_live && is_dreq && (channel.is_abandoned || !channel.expectations.will_send_drep()))
        answer_dreq(body, arrival.party.client);
    if (channel.is_abandoned) return std::nullopt;

    if (plan_.peer == PeerKind::application && body.opcode().is_response()) {
        if (body.answer() == Answer::rnr_nak) repeater_.on_rnr_nak(arrival, now);
        const bool is_nak = body.answer() == Answer::rnr_nak || body.answer() == Answer::sequence_nak;
        if (is_nak && repeater_.got_rnr_nak_for(arrival.channel, arrival.psn)) {
            channel.expectations.acknowledge_before(arrival.psn);
            return std::nullopt;
        }
    }
    const Expectations::Match match = channel.expectations.on_arrival(arrival);
    if (match.met != nullptr) translation_.learn(match.met->adverts, body);
    if (options_.is_live && match.met == nullptr && !match.divergence)
        repeater_.on_duplicate(arrival, plan_.channels[raw(arrival.channel)].mtu);
    if (match.met == nullptr && !body.opcode().is_response() && plan_.client_count() > 1)
        kept_waiting_.insert(arrival.party.client);
    result_.has_met_a_step |= match.met != nullptr && !match.divergence;
    channel.has_diverged |= match.divergence.has_value();
    return match.divergence;
}

void Player::answer_dreq(const Body& dreq, ClientId client) {
    extra_dreps_.push_back({0, translation_.drep_for(dreq, client), client});
}

void Player::diverge(Divergence divergence) {
    if (result_.divergences.size() >= max_divergences) return;
    result_.add(std::move(divergence), Outcome::diverged);
    if (result_.divergences.size() == max_divergences) abandon_all();
}

}  // namespace rdmascope::replay
