#include "replay/target/link/ethernet_port.hpp"

#include <fmt/format.h>

#include "engine/base/errors.hpp"
#include "replay/os/waiting.hpp"
#include "replay/target/link/macs.hpp"

namespace rdmascope::replay {
namespace {

using namespace std::chrono_literals;

/// After the first requests the pause doubles each time, so that requests do not pile up in front of a slow simulator.
constexpr int quick_neighbour_requests = 4;
constexpr Duration first_neighbour_pause = 400ms;

/// A socket that is not connected does not say when its peer has room. The longer it takes, the less often we look.
constexpr Duration min_pause_for_room = 200us;
constexpr Duration max_pause_for_room = 20ms;

/// Beyond this, frames stay in the link, which drops them or holds the sender up.
constexpr std::size_t max_backlog = 1 << 14;

}  // namespace

EthernetPort::EthernetPort(Link& link, const Host& ours, std::optional<Gid> peer, Tap tap, Duration patience)
    : link_{link}, ours_{ours}, peer_{peer}, vlans_{link.vlan()}, tap_{std::move(tap)}, patience_{patience} {
    add_station(ours, peer);
    listen();
}

void EthernetPort::add_station(const Host& host, const std::optional<Gid>& peer) {
    stations_.insert_or_assign(host.address,
                               Station{host.mac, peer ? std::optional{PairFilter{host, *peer}} : std::nullopt});
}

void EthernetPort::listen() {
    std::vector<Gid> addresses{groups_.begin(), groups_.end()};
    for (const auto& [address, station] : stations_) addresses.push_back(address);
    link_.listen_for(addresses);
}

void EthernetPort::set_hosts(const Hosts& hosts) {
    ours_ = hosts.ours;
    for (const Host& client : hosts.clients()) add_station(client, peer_);
    join(hosts.groups);
}

void EthernetPort::add_second_pair(const Gid& ours, const Gid& peer) {
    add_station({ours, ours_.mac}, peer);
    listen();
}

void EthernetPort::join(std::span<const Gid> groups) {
    groups_.insert(groups.begin(), groups.end());
    listen();
}

std::optional<Mac> EthernetPort::find_peer(Duration patience) {
    const std::optional<PairFilter>& filter = stations_.at(ours_.address).filter;
    if (!filter) return std::nullopt;
    Duration pause = first_neighbour_pause;
    for (int sent = 1; patience > Duration{} && !filter->peer_mac(); ++sent) {
        if (offer(filter->question()) == Link::Sending::full) fail_as_stalled();
        const Time deadline = clock_now() + std::min(pause, patience);
        for (; !filter->peer_mac() && clock_now() < deadline; read_link()) wait_for({readable(descriptor())}, deadline);
        patience -= pause;
        if (sent >= quick_neighbour_requests) pause *= 2;
    }
    return filter->peer_mac();
}

void EthernetPort::introduce(std::span<const Host> clients) {
    for (const Host& client : clients) {
        if (offer(stations_.at(client.address).filter.value().question()) == Link::Sending::full) fail_as_stalled();
        read_link();
    }
}

Link::Sending EthernetPort::try_send(Bytes frame) {
    const Time now = tap_ ? clock_now() : Time{};
    const Link::Sending result = link_.send(frame);
    if (result == Link::Sending::sent && tap_) tap_(now, frame);
    return result;
}

Link::Sending EthernetPort::offer(Bytes untagged) {
    const VlanTags tags = vlans_.tags_for(untagged);
    const ByteVector tagged = tags.empty() ? ByteVector{} : tags.add_to(untagged);
    const Bytes frame = tags.empty() ? untagged : Bytes{tagged};
    Link::Sending result = try_send(frame);
    if (result != Link::Sending::full) return result;
    const Time start = clock_now();
    for (Time now = start; result == Link::Sending::full && now - start < patience_; now = clock_now()) {
        read_link();
        wait_for({}, now + std::clamp((now - start) / 16, min_pause_for_room, max_pause_for_room));
        result = try_send(frame);
    }
    return result;
}

void EthernetPort::send(Bytes frame) {
    const Link::Sending result = offer(frame);
    if (result == Link::Sending::nobody_there) throw TargetError{"nobody is at the other end of the link"};
    if (result == Link::Sending::full) fail_as_stalled();
}

void EthernetPort::send_all(std::span<const Bytes> frames) {
    std::vector<ByteVector> tagged;
    if (!vlans_.adds_no_tags() && !tap_) {
        tagged.reserve(frames.size());
        for (const Bytes frame : frames) tagged.push_back(vlans_.tags_for(frame).add_to(frame));
    }
    const std::vector<Bytes> tagged_frames{tagged.begin(), tagged.end()};
    const std::span<const Bytes> on_link = tagged.empty() ? frames : tagged_frames;
    for (std::size_t done = 0; done < frames.size();) {
        // A tap is to see the time of each.
        const std::size_t sent = tap_ ? 0 : link_.send_some(on_link.subspan(done));
        if (sent == 0) send(frames[done]);
        done += std::max<std::size_t>(sent, 1);
    }
}

void EthernetPort::fail_as_stalled() const {
    throw TargetError{
        fmt::format("the other end of the link has read no frame for {:g} s. If it is only paused, for example "
                    "in a simulator at a breakpoint, give a longer --timeout",
                    std::chrono::duration<double>{patience_}.count())};
}

std::optional<ByteVector> EthernetPort::receive() {
    if (inbox_.empty()) read_link();
    while (!answers_.empty() && try_send(answers_.front()) != Link::Sending::full) answers_.pop_front();
    // The caller comes back at once while there is a backlog.
    if (inbox_.empty() && !answers_.empty()) wait_for({readable(descriptor())}, clock_now() + min_pause_for_room);
    auto received = take_oldest(inbox_);
    if (!received) return std::nullopt;
    vlans_.learn(received->tags, received->untagged);
    return std::move(received->untagged);
}

void EthernetPort::read_link() {
    for (std::size_t count = inbox_.size(); count < max_backlog; ++count) {
        const auto frame = link_.receive();
        if (!frame) return;
        on_frame(*frame);
    }
}

void EthernetPort::on_frame(Bytes frame) {
    has_heard_own_mac_ = has_heard_own_mac_ || is_sent_from(ours_.mac, frame);
    const VlanTags tags = VlanTags::of(frame);
    ByteVector untagged = tags.remove_from(frame);
    if (const auto message = read_neighbour_message(untagged)) {
        on_neighbour_message(*message, frame, untagged, tags);
        return;
    }
    if (!is_for_us(untagged)) return;
    if (vlans_.takes(tags)) {
        if (tap_) tap_(clock_now(), frame);
        inbox_.push_back({std::move(untagged), tags});
    } else if (const auto addresses = ip_addresses_in(untagged); addresses && stations_.contains(addresses->second)) {
        other_vlan_ = tags.ids();
    }
}

bool EthernetPort::is_for_us(Bytes untagged) {
    if (!peer_) return true;
    const auto addresses = ip_addresses_in(untagged);
    if (!addresses) return false;
    const auto station = stations_.find(addresses->second);
    if (station == stations_.end()) return addresses->first == peer_ && groups_.contains(addresses->second);
    return station->second.filter.value().on_incoming(untagged) == PairFilter::Verdict::pass;
}

void EthernetPort::on_neighbour_message(const NeighbourMessage& message, Bytes frame, Bytes untagged,
                                        const VlanTags& tags) {
    using enum PairFilter::Verdict;
    const auto found = stations_.find(message.target);
    if (found == stations_.end() || message.sender.is_zero()) return;
    auto& [mac, filter] = found->second;
    const auto answer = [&](Bytes reply) { send_soon(vlans_.tags_for_answer_to(tags).add_to(reply)); };

    // A host on another VLAN must not pass for the peer, so the filter does not get to see its MAC address.
    if (!vlans_.takes(tags)) {
        if (!peer_ || message.sender == peer_) other_vlan_ = tags.ids();
        return;
    }
    const PairFilter::Verdict verdict = filter ? filter->on_incoming(untagged) : pass;
    if (verdict == ask_first) answer(filter.value().question());
    if (verdict != pass) return;
    if (tap_) tap_(clock_now(), frame);
    if (message.is_request)
        answer(build_frame(NeighbourMessage{false, message.target, mac, message.sender, message.sender_mac}));
}

void EthernetPort::send_soon(ByteVector frame) {
    if (try_send(frame) == Link::Sending::full && answers_.size() < max_backlog) answers_.push_back(std::move(frame));
}

}  // namespace rdmascope::replay
