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

std::optional<Mac> Station::find_peer() {
    const ByteVector request = build_frame(NeighbourMessage{true, ours_.address, ours_.mac, peer_.value_or(Gid{})});
    for (int tries = 0; tries < neighbour_requests && !peer_mac_; ++tries) {
        try_send(request);
        for (const Time deadline = clock_now() + neighbour_patience; !peer_mac_ && clock_now() < deadline; read_link())
            wait_for({readable(descriptor())}, deadline);
    }
    return peer_mac_;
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

std::optional<ByteVector> Station::receive() {
    if (inbox_.empty()) read_link();
    while (const auto answer = take_oldest(answers_)) send(*answer);
    return take_oldest(inbox_);
}

void Station::read_link() {
    for (std::size_t count = inbox_.size(); count < max_backlog; ++count) {
        const auto frame = link_.receive();
        if (!frame) return;
        if (const auto message = read_neighbour_message(*frame)) {
            on_neighbour(*message, *frame);
        } else if (!peer_ || ip_addresses_in(*frame) == std::pair{*peer_, ours_.address}) {
            if (tap_) tap_(clock_now(), *frame);
            inbox_.push_back(to_vector(*frame));
        }
    }
}

void Station::on_neighbour(const NeighbourMessage& message, Bytes frame) {
    // Linux checks on a neighbour from its link-local address.
    const bool is_peers =
        message.sender == peer_ || (message.sender.is_link_local() && message.sender_mac == peer_mac_);
    if (message.target != ours_.address || message.sender.is_zero() || (peer_ && !is_peers)) return;
    if (tap_) tap_(clock_now(), frame);
    if (message.sender == peer_) peer_mac_ = message.sender_mac;
    if (!message.is_request) return;
    ByteVector answer =
        build_frame(NeighbourMessage{false, ours_.address, ours_.mac, message.sender, message.sender_mac});
    if (try_send(answer) == Link::Sending::full && answers_.size() < max_backlog) answers_.push_back(std::move(answer));
}

}  // namespace rdmascope::replay
