#include "engine/analysis/protocols/open_operations.hpp"

#include <utility>

namespace rdmascope::protocols {
namespace {

Time latest_transmission(const SendTrace& message, const Flow& sender) {
    const Request* request = sender.board().in_flight().find(message.last_psn);
    return request != nullptr ? request->time : message.last_time;
}

}  // namespace

RelativePsn acknowledged_end(const Flow& requester, const Response& response) {
    return requester.board().psns().unwrap(response.wire_psn) + (response.is_nak() ? 0 : 1);
}

Delivery delivery_of(const SendTrace& message, const Flow& sender, const Response& response) {
    // A responder may hold back an ACK that nobody has asked for, and that wait is no part of the round trip.
    const Scoreboard& board = sender.board();
    const Request* drawn = response.is_nak() ? nullptr : board.in_flight().find(board.psns().unwrap(response.wire_psn));
    const bool is_sample = drawn != nullptr && (drawn->asks_for_response() || !board.has_responses());
    return {latest_transmission(message, sender),
            std::max(is_sample ? response.time - drawn->time : board.round_trip(), Duration{})};
}

std::optional<Delivery> assumed_delivery_of(const SendTrace& message, const Flow& sender) {
    if (!sender.board().has_responses()) return std::nullopt;
    return Delivery{latest_transmission(message, sender), std::max(sender.board().round_trip(), Duration{})};
}

OpenOperation* OpenOperations::add(Call call, const SendTrace& request) {
    const auto [at, is_new] = operations_.try_emplace(request.first_psn);
    if (!is_new) return nullptr;
    Entry& entry = at->second;
    OpenOperation& operation = entry.operation;
    entry.tag = tags_.emplace(call.tag, request.first_psn);
    for (const Region& region : call.regions) regions_[{region.key, region.address}] = {request.first_psn, region};
    operation.call = std::move(call);
    operation.request = request;

    const Flow* server = client_.peer;
    if (server != nullptr && server->board().psns().is_started()) {
        const PsnSequence& psns = server->board().psns();
        operation.reply_from = psns.end();
        const std::uint64_t missing = psns.psns_sent() - psns.psns_seen();
        if (std::exchange(missing_psns_, missing) < missing) restart_depth();
    } else {
        restart_depth();
    }
    if (operation.call.kind == Call::Kind::open_ended) return &operation;
    entry.counted_in = period_;
    if (++depth_ == 1 || (server != nullptr && server->traffic.packets > 0)) operation.depth = depth_;
    return &operation;
}

OpenOperation OpenOperations::take(const OpenOperation& operation) {
    auto node = operations_.extract(operation.request.first_psn);
    Entry& entry = node.mapped();
    tags_.erase(entry.tag);
    for (const Region& region : entry.operation.call.regions) {
        const auto kept = regions_.find({region.key, region.address});
        if (kept != regions_.end() && kept->second.owner == node.key()) regions_.erase(kept);
    }
    if (entry.counted_in == period_) --depth_;
    return std::move(entry.operation);
}

void OpenOperations::restart_depth() {
    ++period_;
    depth_ = 0;
}

OpenOperation* OpenOperations::operation_at(RelativePsn psn) {
    const auto found = operations_.find(psn);
    return found != operations_.end() ? &found->second.operation : nullptr;
}

OpenOperation* OpenOperations::find(Tag tag) {
    const auto oldest = tags_.lower_bound(tag);
    return oldest != tags_.end() && oldest->first == tag ? operation_at(oldest->second) : nullptr;
}

/// A client uses a tag again only after it has had the reply. Still, a capture that records each direction in batches
/// may hold the next request before that reply. Then it also holds the reply before the ACK of the next request.
bool OpenOperations::is_superseded(const OpenOperation& operation) const {
    const auto next = std::next(operations_.at(operation.request.first_psn).tag);
    return next != tags_.end() && next->first == operation.call.tag &&
           (client_.board().is_acknowledged(next->second) || may_lack_reply(operation));
}

void OpenOperations::extend(RelativePsn psn, Time time, bool is_last) {
    const auto after = operations_.upper_bound(psn);
    if (after != operations_.begin()) std::prev(after)->second.operation.request.extend(psn, time, is_last);
}

void OpenOperations::on_server_response(const Response& response) {
    if (response.answer() == Answer::rnr_nak) latest_rnr_nak_ = response.time;
    const RelativePsn end = acknowledged_end(client_, response);
    for (auto at = operations_.lower_bound(end); at != operations_.begin();) {
        OpenOperation& operation = (--at)->second.operation;
        const SendTrace& request = operation.request;
        if (operation.was_acknowledged) break;
        if (request.last_psn >= end || (!request.is_whole && request.last_psn + 1 == end)) continue;
        operation.was_acknowledged = true;
        Delivery delivery = delivery_of(request, client_, response);
        // The wait after an RNR NAK is the server's.
        if (latest_rnr_nak_ >= request.first.time) delivery.sent = request.last_time;
        operation.clock.start(delivery);
    }
}

void OpenOperations::assume_arrival(OpenOperation& operation) const {
    if (operation.was_acknowledged) return;
    if (const auto delivery = assumed_delivery_of(operation.request, client_)) operation.clock.start(*delivery);
}

std::optional<OpenOperations::Owned> OpenOperations::owner_of(View<Reth> reth) const {
    if (size() == 1 && operations_.begin()->second.operation.call.kind == Call::Kind::plain)
        return Owned{operations_.begin()->first};
    // Several operations may share one R_Key.
    const auto after = regions_.upper_bound({reth[Reth::key], reth[Reth::address]});
    if (after == regions_.begin()) return std::nullopt;
    const Owned& owned = std::prev(after)->second;
    const bool holds_it =
        owned.region.key == reth[Reth::key] && reth[Reth::address] - owned.region.address < owned.region.length;
    return holds_it ? std::optional{owned} : std::nullopt;
}

const OpenOperation* OpenOperations::on_transfer(const Packet& packet, Time sent, RelativePsn psn,
                                                 bool is_retransmission) {
    const auto reth = packet.header<Reth>();
    const OpenOperation* operation =
        reth && !transfers_.contains(psn) ? begin_transfer(packet, *reth, sent, psn, is_retransmission) : nullptr;
    if (packet.opcode.operation == Operation::write) add_data(packet, psn, false);
    return operation;
}

const OpenOperation* OpenOperations::begin_transfer(const Packet& packet, View<Reth> reth, Time sent, RelativePsn psn,
                                                    bool is_retransmission) {
    const auto owned = owner_of(reth);
    if (!owned) return nullptr;
    if (transfers_.size() == limits::open_operations.max) end_oldest_transfer(std::nullopt);
    Transfer& transfer = transfers_[psn] = {.owner = owned->owner,
                                            .length = reth[Reth::length],
                                            .is_read = packet.opcode.operation == Operation::read,
                                            .next_psn = psn};
    if (const auto offset = owned->region.message_offset)
        transfer.next_offset = *offset + (reth[Reth::address] - owned->region.address);

    OpenOperation& operation = operations_.at(owned->owner).operation;
    assume_arrival(operation);
    operation.clock.begin_transfer(sent, is_retransmission);
    if (transfer.is_read) {
        ++operation.open_reads;
    } else {
        operation.written_end = end_of(psn, transfer);
    }
    return &operation;
}

RelativePsn OpenOperations::end_of(RelativePsn psn, const Transfer& transfer) const {
    const Flow& server = *client_.peer;
    const auto mtu = transfer.is_read ? server.responder_mtu() : server.payload_sizes.mtu();
    return psn + packets_in(transfer.length, mtu.value_or(PathMtu::mtu4096));
}

void OpenOperations::add_data(const Packet& packet, RelativePsn psn, bool is_read) {
    const auto after = transfers_.upper_bound(psn);
    if (after == transfers_.begin()) return;
    auto& [first_psn, transfer] = *std::prev(after);
    if (!transfer.next_offset || transfer.next_psn != psn || transfer.is_read != is_read ||
        psn >= end_of(first_psn, transfer))
        return;
    if (OpenOperation* operation = operation_at(transfer.owner))
        add_to_prefix(is_read ? operation->fetched : operation->written, *transfer.next_offset, packet.payload());
    ++transfer.next_psn;
    *transfer.next_offset += packet.payload_length();
}

void OpenOperations::on_client_response(const Packet& packet, const Response& response) {
    const Flow& server = *client_.peer;
    const RelativePsn end = acknowledged_end(server, response);
    if (server.board().psns().is_beyond(end - 1)) restart_depth();
    if (response.operation() == Operation::read_response) {
        add_data(packet, end - 1, true);
        if (const auto after = transfers_.lower_bound(end); after != transfers_.begin())
            std::prev(after)->second.latest_response = response.time;
    }
    while (!transfers_.empty()) {
        const auto& [psn, transfer] = *transfers_.begin();
        if (end_of(psn, transfer) > end) break;
        end_oldest_transfer(transfer.is_read ? transfer.latest_response : response.time);
    }
}

void OpenOperations::end_oldest_transfer(std::optional<Time> time) {
    const Transfer transfer = transfers_.extract(transfers_.begin()).mapped();
    OpenOperation* operation = operation_at(transfer.owner);
    if (operation == nullptr) return;
    operation->open_reads -= transfer.is_read ? 1U : 0U;
    operation->clock.end_transfer(time.value_or(Time{}));
    if (!time) operation->clock.give_up();
}

void OpenOperations::note_unread_reply(FrameNumber frame) {
    unread_reply_ = frame;
    restart_depth();
}

bool OpenOperations::may_lack_reply(const OpenOperation& operation) const {
    const Flow* server = client_.peer;
    if (server == nullptr || server->traffic.packets == 0 || unread_reply_ > operation.request.first.frame) return true;
    const Scoreboard& board = server->board();
    const PsnSequence& psns = board.psns();
    if (!operation.reply_from) return psns.psns_seen() > 0 || board.has_responses();
    return board.acknowledged_end() > psns.end() || psns.has_forgotten(*operation.reply_from) ||
           psns.missing_from(*operation.reply_from) > 0;
}

}  // namespace rdmascope::protocols
