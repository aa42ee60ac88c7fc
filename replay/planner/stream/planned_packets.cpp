#include "replay/planner/stream/planned_packets.hpp"

namespace rdmascope::replay {
namespace {

/// For the packets of one window that the capture missed.
constexpr std::size_t max_generated_bytes = std::size_t{256} << 20;

/// What a packet takes in memory on its way to the player, apart from its bytes.
constexpr std::size_t bytes_around_a_packet = 600;

constexpr std::size_t smallest_slice = std::size_t{384} << 10;

/// The other QPs wait for this many windows for a QP that cannot be cut. Then they go ahead of it.
constexpr std::size_t max_windows_held = 3;

}  // namespace

PlannedPackets::PlannedPackets(const Trace& trace, const SidrQps& sidr_qps, const PlanOptions& options, Detail detail,
                               Remarks& remarks, std::span<const Channel> channels)
    : context_{trace, options, remarks}, sidr_qps_{sidr_qps}, known_channels_{channels}, reader_{trace, detail} {
    connections_.reserve(trace.connections.size());
    for (const ConnectionSummary& summary : trace.connections) connections_.push_back({summary.service});
}

std::optional<PlannedPackets::Slice> PlannedPackets::next() {
    for (auto& stretch : finished_) context_.spare.give_back(std::move(stretch));
    finished_.clear();
    if (has_ended_) return std::nullopt;
    if (window_bytes_ == 0) begin_window();
    has_ended_ = !read_slice();
    plan_waiting_qps(has_ended_);

    Slice slice{.ends_window = has_ended_ || window_bytes_ >= context_.options.window_size};
    if (slice.ends_window) window_bytes_ = 0;
    if (!has_ended_) slice.extent = {.horizon = find_horizon(), .progress = reader_.progress()};
    if (!std::ranges::is_sorted(held_, {}, &Held::place)) std::ranges::stable_sort(held_, {}, &Held::place);
    const auto end = std::ranges::lower_bound(held_, slice.extent.horizon, {}, &Held::place);
    slice.order.reserve(static_cast<std::size_t>(end - held_.begin()));
    for (Held& held : std::span{held_.begin(), end}) {
        slice.order.push_back(held.ref);
        slice.extent.reach = std::max(slice.extent.reach, held.reach);
        if (held.stretch) finished_.push_back(std::move(held.stretch));
    }
    held_.erase(held_.begin(), end);
    return slice;
}

void PlannedPackets::begin_window() {
    window_starts_.push_back(latest_frame_);
    context_.budget = max_generated_bytes;
    if (window_starts_.size() <= max_windows_held) return;
    for (const std::size_t index : waiting_qps_) qps_[index].open.detach_packets(window_starts_[0], window_starts_[1]);
    window_starts_.pop_front();
}

/// False if the trace has ended.
bool PlannedPackets::read_slice() {
    // Each slice visits all that waits, so it must not be smaller than that.
    const std::size_t size = std::max(smallest_slice, (waiting_qps_.size() + held_.size()) * bytes_around_a_packet);
    const std::size_t end = latest_frame_ == 0 ? context_.options.window_size
                                               : std::min(context_.options.window_size, window_bytes_ + size);
    while (window_bytes_ < end) {
        auto packet = reader_.next();
        if (!packet) return false;
        window_bytes_ += packet->body.size() + bytes_around_a_packet;
        latest_frame_ = packet->frame;
        add(std::move(*packet));
    }
    return true;
}

void PlannedPackets::add(TracePacket&& packet) {
    const Connection* connection = packet.connection ? &connections_.at(raw(*packet.connection)) : nullptr;
    const auto service = connection != nullptr ? std::optional{connection->service} : std::nullopt;
    if (const auto why = why_left_out(packet, service, context_.options.peer)) {
        context_.remarks.add(*why, packet.frame);
        if (packet.is_final && connection != nullptr && connection->qp != no_qp) qps_[connection->qp].open.end();
        return;
    }
    const std::size_t index = qp_of(packet);
    Qp& qp = qps_[index];
    const Role role = role_of(packet, qp.open.service());
    if (role == Role::stray && !packet.is_ours) refuse_malformed(packet.frame);
    if (role != Role::cm && packet.is_cut()) context_.remarks.add(zeros_for_cut_payload, packet.frame);
    qp.open.add(std::move(packet), role, context_.spare);
    if (!std::exchange(qp.is_listed, true)) waiting_qps_.push_back(index);
}

std::size_t PlannedPackets::qp_of(const TracePacket& packet) {
    const ChannelKey key = channel_key_of(packet, sidr_qps_);
    const auto* connection = std::get_if<ConnectionId>(&key);
    std::size_t& index =
        connection != nullptr ? connections_[raw(*connection)].qp : by_other_key_.try_emplace(key, no_qp).first->second;
    if (index != no_qp) return index;
    index = qps_.size();
    const ConnectionSummary* summary =
        packet.connection ? &context_.trace.connections[raw(*packet.connection)] : nullptr;
    Channel channel{summary != nullptr ? summary->service : Service::rc};
    if (const auto* transaction = std::get_if<TransactionKey>(&key))
        channel = {.service = Service::ud, .transaction = transaction->second};
    if (const auto* group = std::get_if<GroupId>(&key)) channel.group = *group;
    channel.client = packet.party.client;
    qps_.push_back({{channel, summary, context_.trace}});
    return index;
}

void PlannedPackets::plan_waiting_qps(bool has_ended) {
    std::erase_if(waiting_qps_, [&](std::size_t index) {
        Qp& qp = qps_[index];
        if (has_ended) qp.open.end();
        if (auto stretch = qp.open.plan_stretch(context_)) hold(qp, std::move(stretch));
        qp.is_listed = qp.open.first_waiting_frame() != 0;
        return !qp.is_listed;
    });
}

/// The QPs interleave as in the trace, and the order within a stretch is kept. The requests of the next stretch may
/// come before this one's ACKs, but not before its requests, its first packet or its CM messages.
///
/// The target may need a response before it can send another READ or atomic. If the capture has our responses out of
/// order or has missed one, their frames do not show when the peer got them, so the next stretch waits for this one.
void PlannedPackets::hold(Qp& qp, std::unique_ptr<QpTrace> stretch) {
    if (!qp.id) qp.id = ChannelId{channels_++};
    stretch->id = *qp.id;
    if (raw(*qp.id) < known_channels_.size()) stretch->channel = known_channels_[raw(*qp.id)];
    const std::size_t first = held_.size();
    FrameNumber place = 0;
    bool has_late_response = false;
    for (const QpPacket& packet : stretch->packets) {
        if (packet.is(Role::response, ours)) {
            has_late_response |= packet.frame <= qp.response_frame || packet.psn < qp.response_psn;
            qp.response_frame = packet.frame;
            qp.response_psn = packet.psn;
        }
        std::span<FrameNumber> follows = qp.latest_places;
        if (packet.is_data())
            follows = follows.subspan((packet.is_ours ? 2U : 0U) + (packet.role == Role::request ? 1U : 0U), 1);
        place = std::max({place, packet.frame, std::ranges::max(follows)});
        for (FrameNumber& latest : held_.size() == first ? std::span<FrameNumber>{qp.latest_places} : follows)
            latest = std::max(latest, place);
        held_.push_back({.place = place, .ref = {stretch.get(), &packet}});
    }
    if (has_late_response) qp.latest_places.fill(place);
    for (Held& held : std::span{held_}.subspan(first)) held.reach = place;
    held_.back().stretch = std::move(stretch);
}

/// No packet that is still to be planned has a place before the result, unless its QP has waited too long.
FrameNumber PlannedPackets::find_horizon() const {
    FrameNumber horizon = latest_frame_ + 1;
    for (const std::size_t index : waiting_qps_) {
        const FrameNumber frame = qps_[index].open.first_waiting_frame();
        if (frame > window_starts_.front()) horizon = std::min(horizon, frame);
    }
    return horizon;
}

}  // namespace rdmascope::replay
