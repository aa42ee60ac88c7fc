#include "replay/player/matching/expectations.hpp"

#include <ranges>

#include "engine/base/prefetch.hpp"
#include "replay/player/matching/compare.hpp"

namespace rdmascope::replay {
namespace {

bool is_rmpp_ack(const Body& body) {
    const auto rmpp = body.mad() ? active_rmpp_in(body.payload()) : std::nullopt;
    return rmpp && (*rmpp)[Rmpp::type] == RmppType::ack;
}

bool is_drep(const Body& body) {
    const auto message = body.cm();
    return message && message->kind == CmKind::drep;
}

}  // namespace

Expectations::Key Expectations::key_of(const Body& body, RelativePsn psn) {
    if (const auto message = body.cm()) return {Kind::cm, raw(message->kind)};
    if (body.mad()) return {Kind::mad, place_in_transaction(body)};
    if (body.opcode().service == Service::cnp) return {Kind::cnp, 0};
    if (!body.opcode().is_response()) return {Kind::request, psn};
    switch (body.answer()) {
        case Answer::ack: return {body.opcode().operation == Operation::acknowledge ? Kind::ack : Kind::data, psn};
        case Answer::rnr_nak: return {Kind::rnr_nak, psn};
        case Answer::sequence_nak: return {Kind::sequence_nak, psn};
        default: return {Kind::fatal_nak, psn};
    }
}

std::span<const Expectations::Link> Expectations::links_with(const Key& key) const {
    return std::ranges::equal_range(links_.at(list_for(key.first)), std::pair{key.second, key.first}, {},
                                    [](const Link& link) { return std::pair{link.psn, link.kind}; });
}

void Expectations::add(std::size_t index, const Step& step) {
    if (latest_frame_ == 0) latest_frame_ = step.frame;
    if (statuses_) statuses_->add(step);
    if (const auto* expect = std::get_if<Expect>(&step.action)) {
        const Key key = key_of(expect->body, expect->psn);
        if (key.first != Kind::ack) {
            std::vector<Link>& links = links_.at(list_for(key.first));
            const Link link{key.second, key.first, forgotten_ + entries_.size()};
            links.insert(links.empty() || links.back() < link ? links.end() : std::ranges::upper_bound(links, link),
                         link);
        }
        if (key.first == Kind::data)
            planned_end_ = std::max(planned_end_, expect->psn + (expect->body.opcode().ends_message() ? 1 : 2));
        peer_acknowledges_segments_ |= is_rmpp_ack(expect->body);
        entries_.push_back({index, &step, expect, key.first == Kind::ack ? std::optional{expect->psn} : std::nullopt});
    } else if (const auto* transmit = std::get_if<Transmit>(&step.action)) {
        if (transmit->psn && !transmit->body.opcode().is_response()) {
            if (*transmit->psn < planned_end_) repeated_requests_.insert(*transmit->psn);
            planned_end_ = std::max(planned_end_, *transmit->psn + 1);
        }
        we_disconnect_ |= key_of(transmit->body, 0) == Key{Kind::cm, raw(CmKind::dreq)};
        dreps_to_send_ += is_drep(transmit->body) ? 1U : 0U;
    }
}

void Expectations::forget_before(std::size_t index) {
    sent_requests_.erase(sent_requests_.begin(),
                         std::ranges::lower_bound(sent_requests_, index, {}, &SentRequest::index));
    const auto end = std::ranges::lower_bound(entries_, index, {}, &Entry::index);
    const auto count = static_cast<std::size_t>(end - entries_.begin());
    forgotten_ += count;
    if (count > 0) forget_links();
    entries_.erase(entries_.begin(), end);
    first_unmet_ -= std::min(first_unmet_, count);
    // A QP that has fallen silent must not keep the room for its busiest batch.
    if (entries_.empty()) entries_.shrink_to_fit();
    if (sent_requests_.empty()) sent_requests_.shrink_to_fit();
}

void Expectations::forget_links() {
    const auto is_forgotten = [&](const Link& link) { return link.number < forgotten_; };
    for (std::vector<Link>& links : links_) {
        for (const Link& link : links | std::views::filter(is_forgotten)) {
            const Key key{link.kind, link.psn};
            if (link.kind == Kind::cm || link.kind == Kind::mad) forgotten_management_.insert(key);
            if (link.kind == Kind::data && repeated_requests_.contains(link.psn) &&
                is_forgotten(links_with(key).back()))
                repeated_requests_.erase(link.psn);
        }
        std::erase_if(links, is_forgotten);
        if (links.empty()) links.shrink_to_fit();
    }
}

void Expectations::prefetch_next() const {
    prefetch(entries_.data() + first_unmet_, 4 * sizeof(Entry));
    prefetch(links_[list_for(Kind::request)].data(), 8 * sizeof(Link));
    prefetch(sent_requests_.data() + sent_requests_.size(), 4 * sizeof(SentRequest));
}

void Expectations::on_sent(std::size_t index, const Step& step) {
    const auto& transmit = std::get<Transmit>(step.action);
    latest_frame_ = step.frame;
    if (statuses_) statuses_->on_sent(transmit);
    dreps_to_send_ -= is_drep(transmit.body) ? 1U : 0U;
    if (!transmit.psn) return;
    if (transmit.body.opcode().is_response()) {
        ++responses_sent_;
    } else {
        sent_requests_.push_back({index, *transmit.psn, step.frame});
        sent_end_ = std::max(sent_end_, *transmit.psn + transmit.body.psns(channel_.mtu));
    }
}

Expectations::Match Expectations::on_arrival(const Arrival& arrival) {
    const Key key = key_of(arrival.body, arrival.psn);
    if (arrival.body.opcode().is_response())
        acknowledge_before(arrival.psn + (arrival.body.answer() == Answer::ack ? 1 : 0));
    Match result;
    if (const auto candidates = links_with(key); !candidates.empty()) {
        result = match(arrival, candidates);
    } else if (!is_harmless(arrival, key)) {
        result.divergence = unexpected(arrival);
    }
    if (auto other_status = statuses_ ? statuses_->on_arrival(arrival.body, arrival.psn) : std::nullopt)
        result.divergence = std::move(other_status);
    if (result.divergence && !reported_.insert(key).second) result.divergence.reset();
    if (result.divergence) {
        result.divergence->channel = arrival.channel;
        result.divergence->is_about_a_gap = key.first == Kind::sequence_nak;
    }
    return result;
}

/// A packet that no step waits for any more is a duplicate. It must equal the first copy, unless it is a READ response.
Expectations::Match Expectations::match(const Arrival& arrival, std::span<const Link> candidates) {
    const auto next =
        std::ranges::partition_point(candidates, [&](const Link& link) { return entry_at(link.number).has_arrived; });
    const bool is_awaited =
        next != candidates.end() && entry_at(next->number).expect->after_responses <= responses_sent_;
    Entry& entry = entry_at(is_awaited ? next->number : candidates.front().number);
    const bool is_read_response = arrival.body.opcode().operation == Operation::read_response;
    if (!is_awaited && is_read_response) return {};
    entry.has_arrived = true;
    if (is_awaited && !arrival.body.opcode().is_response()) latest_frame_ = std::max(latest_frame_, entry.step->frame);

    const Expect& expect = *entry.expect;
    const Expect* met = is_awaited ? &expect : nullptr;
    auto difference = compare(expect, arrival.body, is_read_response && repeated_requests_.contains(arrival.psn));
    if (!difference && arrival.party != expect.party) difference = {"", ", to another address"};
    if (!difference) return {met};
    return {met, Divergence{entry.step->frame, describe(expect.body, arrival.psn) + difference->expected,
                            describe(arrival.body, arrival.psn) + difference->got}};
}

bool Expectations::is_harmless(const Arrival& arrival, const Key& key) const {
    if (forgotten_management_.contains(key)) return true;
    switch (key.first) {
        case Kind::request: return arrival.psn < channel_.requests_end;
        case Kind::ack:
        case Kind::data: return arrival.psn < channel_.responses_end && !has_step_for({Kind::fatal_nak, arrival.psn});
        case Kind::sequence_nak: return has_step_for({Kind::rnr_nak, arrival.psn});  // as Linux sends
        case Kind::cm: {
            const auto kind = static_cast<CmKind>(key.second);
            return kind == CmKind::mra || kind == CmKind::rtu || kind == CmKind::drep ||
                   (kind == CmKind::dreq && we_disconnect_);
        }
        case Kind::mad: return peer_acknowledges_segments_ && is_rmpp_ack(arrival.body);
        case Kind::cnp: return true;
        default: return false;
    }
}

/// Reports the packet in place of an awaited packet of the same category. If there is none, silence was expected.
Divergence Expectations::unexpected(const Arrival& arrival) {
    const auto category_of = [](const Body& body) {
        return std::pair{body.cm().has_value(), body.opcode().is_response()};
    };
    const std::string got = describe(arrival.body, arrival.psn);
    const auto awaited = std::find_if(
        entries_.begin() + static_cast<std::ptrdiff_t>(first_unmet_), entries_.end(), [&](const Entry& entry) {
            return !is_met(entry) && category_of(entry.expect->body) == category_of(arrival.body);
        });
    if (awaited != entries_.end()) {
        awaited->has_arrived = true;
        return {awaited->step->frame, describe(awaited->expect->body, awaited->expect->psn), got};
    }
    const auto latest_first = std::views::reverse(sent_requests_);
    const auto request = arrival.body.opcode().is_response()
                             ? std::ranges::find(latest_first, arrival.psn, &SentRequest::psn)
                             : latest_first.end();
    return {request != latest_first.end() ? request->frame : latest_frame_, "silence", got};
}

bool Expectations::is_met(const Entry& entry) const {
    return entry.has_arrived || (entry.acknowledges && *entry.acknowledges < acknowledged_before_) ||
           entry.expect->is_optional;
}

const Step* Expectations::awaited_before(std::size_t index) {
    for (; first_unmet_ < entries_.size() && entries_[first_unmet_].index < index; ++first_unmet_) {
        if (!is_met(entries_[first_unmet_])) return entries_[first_unmet_].step;
    }
    return nullptr;
}

}  // namespace rdmascope::replay
