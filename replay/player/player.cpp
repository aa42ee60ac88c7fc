#include "replay/player/player.hpp"

#include <fmt/core.h>

namespace rdmascope::replay {

std::string_view to_string(Outcome outcome) {
    return std::array{"matched", "diverged", "stalled"}.at(raw(outcome));
}

Player::Player(const Plan& plan, const Hosts& hosts, Target& target, Timing timing)
    : plan_{plan}, target_{target}, timing_{timing}, translation_{plan, hosts} {
    lanes_.reserve(plan.channels.size());
    for (const Channel& channel : plan.channels) lanes_.push_back({Expectations{channel}});
    for (std::size_t index = 0; index < plan.steps.size(); ++index)
        lanes_.at(raw(plan.steps[index].channel)).expectations.add(index, plan.steps[index]);
}

std::optional<LiveFrame> Player::poll_transmit(Time now) {
    for (collect_reports(); pending_command_ == nullptr && next_step_ < plan_.steps.size(); collect_reports()) {
        const Step& step = plan_.steps[next_step_];
        Lane& lane = lanes_[raw(step.channel)];
        if (!std::holds_alternative<Expect>(step.action) && must_wait(lane, now)) return std::nullopt;
        ++next_step_;
        if (lane.is_abandoned) continue;

        if (const auto* command = std::get_if<Command>(&step.action)) {
            pending_command_ = &step;
            target_.submit(translation_.to_live(*command));
        } else if (const auto* transmit = std::get_if<Transmit>(&step.action)) {
            auto frame = translation_.to_live(step.channel, *transmit);
            if (!frame) continue;
            lane.expectations.on_sent(step.frame, *transmit);
            ++result_.sent;
            return LiveFrame{step.frame, std::move(*frame)};
        }
    }
    if (pending_command_ == nullptr) {
        finish(now);
    } else if (has_waited(timing_.patience, now)) {
        throw std::runtime_error{
            fmt::format("the endpoint does not answer the command for frame {}", pending_command_->frame)};
    }
    return std::nullopt;
}

void Player::collect_reports() {
    while (const auto report = target_.poll()) {
        if (const auto* completed = std::get_if<Completed>(&*report)) {
            result_.completions.push_back(*completed);
        } else if (const Step* step = std::exchange(pending_command_, nullptr)) {
            const Done& done = std::get<Done>(*report);
            deadline_.reset();
            translation_.learn(std::get<Command>(step->action), done);
            // After a divergence the endpoint is not in the state that the plan counts on.
            if (done.failure.empty() || lanes_[raw(step->channel)].has_diverged) continue;
            throw std::runtime_error{
                fmt::format("the endpoint cannot do its part for frame {}: {}", step->frame, done.failure)};
        }
    }
}

/// A channel whose packet does not come is given up, and the others go on.
bool Player::must_wait(Lane& lane, Time now) {
    const Step* awaited = lane.is_abandoned ? nullptr : lane.expectations.awaited_before(next_step_);
    if (awaited != nullptr && !has_waited(lane.has_diverged ? timing_.quiet : timing_.patience, now)) return true;
    deadline_.reset();
    if (awaited == nullptr) return false;

    lane.is_abandoned = true;
    if (lane.has_diverged) return false;
    const auto& expect = std::get<Expect>(awaited->action);
    result_.divergences.push_back({awaited->frame, describe(expect.body, expect.psn), "nothing"});
    if (result_.outcome == Outcome::matched) result_.outcome = Outcome::stalled;
    return false;
}

bool Player::has_waited(Duration duration, Time now) {
    if (!deadline_) deadline_ = now + duration;
    return now >= *deadline_;
}

void Player::finish(Time now) {
    for (; settled_lanes_ < lanes_.size(); ++settled_lanes_) {
        if (must_wait(lanes_[settled_lanes_], now)) return;
    }
    is_over_ = is_over_ || has_waited(timing_.quiet, now);
    if (is_over_) deadline_.reset();
}

void Player::on_frame(Bytes frame) {
    const auto packet = decode(LinkType::ethernet, frame);
    if (!packet) return;
    ++result_.received;

    const FrameNumber latest = next_step_ > 0 ? plan_.steps[next_step_ - 1].frame : 0;
    std::optional<Divergence> divergence;
    if (packet->faults.any() || !packet->has_bth || !packet->pad_fits()) {
        divergence = {latest, "a well-formed packet", "one with a wrong checksum or length"};
    } else if (const auto arrival = translation_.from_live(*packet)) {
        Lane& lane = lanes_[raw(arrival->channel)];
        if (!lane.is_abandoned) divergence = lane.expectations.on_arrival(*arrival);
        lane.has_diverged |= divergence.has_value();
    } else {
        divergence = {latest, "silence",
                      describe(Body{to_vector(packet->transport())}, {}) + ", on no connection of the trace"};
    }
    if (!divergence) return;
    result_.divergences.push_back(std::move(*divergence));
    result_.outcome = Outcome::diverged;
}

}  // namespace rdmascope::replay
