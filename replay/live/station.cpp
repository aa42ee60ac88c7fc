#include "replay/live/station.hpp"

#include "replay/live/waiting.hpp"

namespace rdmascope::replay {
namespace {

using namespace std::chrono_literals;

constexpr int neighbour_requests = 4;
constexpr Duration neighbour_patience = 400ms;
constexpr Duration patience_for_room = 5s;

/// A socket that is not connected does not say when its peer has room.
constexpr Duration look_for_room_every = 200us;

/// Beyond this, frames stay in the link, which drops them or holds the sender up.
constexpr std::size_t max_backlog = 1 << 14;

}  // namespace

void require_sent(Link::Sending result) {
    if (result == Link::Sending::nobody_there) throw std::runtime_error{"nobody is at the other end of the link"};
    if (result == Link::Sending::full) throw std::runtime_error{"the other end of the link takes no more frames"};
}

Station::Station(Link& link, const Host& ours, std::optional<Gid> peer, Tap tap)
    : link_{link}, ours_{ours}, tap_{std::move(tap)} {
    if (peer) filter_.emplace(ours, *peer);
}

std::optional<Mac> Station::find_peer() {
    if (!filter_) return std::nullopt;
    for (int tries = 0; tries < neighbour_requests && !filter_->peer_mac(); ++tries) {
        try_send(filter_->question());
        for (const Time deadline = clock_now() + neighbour_patience; !filter_->peer_mac() && clock_now() < deadline;
             read_link())
            wait_for({readable(descriptor())}, deadline);
    }
    return filter_->peer_mac();
}

Link::Sending Station::try_send(Bytes frame) {
    const Time now = tap_ ? clock_now() : Time{};
    const Link::Sending result = link_.send(frame);
    if (result == Link::Sending::sent && tap_) tap_(now, frame);
    return result;
}

Link::Sending Station::send(Bytes frame) {
    std::optional<Time> deadline;
    while (true) {
        const Link::Sending result = try_send(frame);
        if (result != Link::Sending::full) return result;
        if (!deadline) deadline = clock_now() + patience_for_room;
        if (clock_now() >= *deadline) return result;
        read_link();
        wait_for({}, clock_now() + look_for_room_every);
    }
}

Link::Sending Station::send_all(std::span<const ByteVector> frames) {
    while (!frames.empty()) {
        // A tap is to see the time of each.
        const std::size_t sent = tap_ ? 0 : link_.send_some(frames);
        if (sent == 0) {
            if (const Link::Sending result = send(frames.front()); result != Link::Sending::sent) return result;
        }
        frames = frames.subspan(std::max<std::size_t>(sent, 1));
    }
    return Link::Sending::sent;
}

std::optional<ByteVector> Station::receive() {
    if (inbox_.empty()) read_link();
    while (const auto answer = take_oldest(answers_)) send(*answer);
    return take_oldest(inbox_);
}

void Station::read_link() {
    for (std::size_t count = inbox_.size(); count < max_backlog; ++count) {
        const auto frame = link_.receive();
        if (!frame) return;
        on_frame(*frame);
    }
}

void Station::on_frame(Bytes frame) {
    using enum PairFilter::Verdict;
    const PairFilter::Verdict verdict = filter_ ? filter_->on_incoming(frame) : pass;
    if (verdict == ask_first) send_soon(filter_->question());
    const auto message = read_neighbour_message(frame);
    if (verdict != pass || (message && (message->target != ours_.address || message->sender.is_zero()))) return;
    if (tap_) tap_(clock_now(), frame);
    if (!message) {
        inbox_.push_back(to_vector(frame));
    } else if (message->is_request) {
        send_soon(build_frame(NeighbourMessage{false, ours_.address, ours_.mac, message->sender, message->sender_mac}));
    }
}

void Station::send_soon(ByteVector frame) {
    if (try_send(frame) == Link::Sending::full && answers_.size() < max_backlog) answers_.push_back(std::move(frame));
}

}  // namespace rdmascope::replay
