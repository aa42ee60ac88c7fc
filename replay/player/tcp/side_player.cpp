#include "replay/player/tcp/side_player.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/number_format.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::uint32_t first_dynamic_port = 49152;

ByteVector bytes_with_gid(const SideChannel& planned, const Gid& gid) {
    ByteVector bytes = planned.our_bytes;
    for (const Spot& spot : planned.our_gids) {
        const bool is_ipv4 = spot.size == gid.ipv4().size();
        copy_bytes(spell_address(is_ipv4 ? gid.ipv4() : Bytes{gid.bytes}, spot.notation),
                   MutableBytes{bytes}.subspan(spot.at));
    }
    return bytes;
}

std::uint64_t max_value_of(PeerValue::Kind kind) {
    switch (kind) {
        case PeerValue::Kind::address: return UINT64_MAX;
        case PeerValue::Kind::key: return UINT32_MAX;
        default: return Psn::modulus - 1;
    }
}

}  // namespace

SidePlayer::SidePlayer(const Plan& plan, const Hosts& rdma_hosts, const Hosts& tcp_hosts, Round round,
                       Duration retransmit_timeout)
    : hosts_{tcp_hosts}, salt_{round.salt + round.number * static_cast<std::uint32_t>(plan.side_channels.size())} {
    for (const SideChannel& planned : plan.side_channels)
        connections_.push_back({&planned,
                                {bytes_with_gid(planned, rdma_hosts.client(planned.client).address), planned.peer_size,
                                 salt_, retransmit_timeout},
                                planned.values});
}

std::optional<Divergence> SidePlayer::on_segment(Time now, const TcpSegment& segment, Translation& translation) {
    const auto owner = std::ranges::find_if(connections_, [&](const Connection& it) { return it.tcp.owns(segment); });
    if (owner == connections_.end()) {
        if (segment.syn && !segment.ack) on_syn(segment);
        return std::nullopt;
    }
    const std::size_t planned_size = owner->planned->peer_size;
    const bool had_too_many = owner->tcp.received_size() > planned_size;
    owner->tcp.on_segment(now, segment);

    // The values are learned at once, because the peer's first RDMA packet may be the very next frame.
    auto divergence = learn_values(*owner, translation);
    if (!divergence && owner->planned->is_whole && !had_too_many && owner->tcp.received_size() > planned_size)
        divergence = {owner->planned->last_frame, counted(planned_size, "byte") + " in all on the TCP side channel",
                      "more bytes"};
    if (divergence) divergence->client = owner->planned->client;
    return divergence;
}

const Host& SidePlayer::client_at(const Gid& address) const {
    const auto other = std::ranges::find(hosts_.more_clients, address, &Host::address);
    return other != hosts_.more_clients.end() ? *other : hosts_.ours;
}

void SidePlayer::on_syn(const TcpSegment& syn) {
    const Host& called = client_at(syn.destination.address);
    bool is_planned = false;
    for (Connection& connection : connections_) {
        const SideChannel& planned = *connection.planned;
        if (planned.we_connect || planned.port != syn.destination.port || &hosts_.client(planned.client) != &called)
            continue;
        is_planned = true;
        if (!connection.tcp.has_begun() && !is_stopped_) return connection.tcp.accept(syn);
    }
    // The next round of a loop accepts the SYN when it is retransmitted.
    if (is_planned) return;
    unknown_port_ = syn.destination.port;
    refusal_ = {.source = syn.destination, .destination = syn.source, .ack = syn.sequence + 1, .reset = true};
}

std::optional<Divergence> SidePlayer::learn_values(Connection& connection, Translation& translation) {
    const Bytes received = connection.tcp.received();
    for (auto& values = connection.unlearned; !values.empty() && values.front().second.spot.end() <= received.size();
         values = values.subspan(1)) {
        const auto [frame, value] = values.front();
        const Spot& spot = value.spot;
        if (const auto number = read_number(received, spot); number && *number <= max_value_of(value.kind)) {
            translation.learn(value, *number);
            continue;
        }
        values = {};
        return Divergence{frame,
                          fmt::format("the peer's {} at byte {} of the TCP side channel, in {}", to_string(value.kind),
                                      spot.at, counted(spot.size, spot.is_text() ? "hex digit" : "byte")),
                          fmt::format("the bytes {:02x}", fmt::join(clip(received, spot.at, spot.size), " "))};
    }
    return std::nullopt;
}

std::optional<ByteVector> SidePlayer::poll_transmit(Time now) {
    std::optional<TcpSegment> segment = std::exchange(refusal_, std::nullopt);
    for (Connection& connection : connections_) {
        if (!segment && !is_stopped_) segment = connection.tcp.poll_transmit(now);
    }
    return segment ? std::optional{build_frame(*segment, client_at(segment->source.address).mac, hosts_.peer.mac)}
                   : std::nullopt;
}

std::optional<Time> SidePlayer::next_deadline() const {
    std::optional<Time> deadline;
    for (const Connection& connection : connections_) deadline = earliest(deadline, connection.tcp.next_deadline());
    return is_stopped_ ? std::nullopt : deadline;
}

bool SidePlayer::perform(const TcpStep& step) {
    auto& [planned, tcp, unlearned] = connections_.at(step.side_channel);
    const std::size_t end = step.bytes.offset + step.bytes.size;
    switch (step.kind) {
        case TcpStep::Kind::connect: {
            const auto port = static_cast<std::uint16_t>(first_dynamic_port +
                                                         (salt_ + step.side_channel) % (65536 - first_dynamic_port));
            tcp.connect({hosts_.client(planned->client).address, port}, {hosts_.peer.address, step.port});
            return tcp.is_established();
        }
        case TcpStep::Kind::accept: return tcp.is_established();
        case TcpStep::Kind::expect: return tcp.received_size() >= end;
        case TcpStep::Kind::send: tcp.send_until(end); break;
        case TcpStep::Kind::close: tcp.close(); break;
    }
    return true;
}

Divergence SidePlayer::describe_failure(FrameNumber frame, const TcpStep& step) const {
    const TcpConnection& tcp = at(step).tcp;
    if (step.kind != TcpStep::Kind::expect)
        return {frame, describe(step) + ", for the side channel",
                tcp.was_refused() ? "a TCP reset: nobody listens on that port" : "nothing"};
    const std::size_t size = tcp.received_size() - step.bytes.offset;
    std::string got = size > 0 ? counted(size, "byte") : "nothing";
    if (tcp.has_peer_closed()) got = fmt::format("{}the close of the connection", size > 0 ? got + ", and then " : "");
    return {frame, describe(step), got};
}

bool SidePlayer::is_in_use() const {
    return std::ranges::any_of(connections_, [](const Connection& it) { return it.tcp.is_established(); });
}

}  // namespace rdmascope::replay
