#include "engine/index/packet_index.hpp"

#include <map>
#include <numeric>

#include "engine/base/errors.hpp"

namespace rdmascope {
namespace {

std::int32_t narrow(RelativePsn psn) {
    return static_cast<std::int32_t>(std::clamp<RelativePsn>(psn, INT32_MIN, INT32_MAX));
}

/// The packets of one side of a PSN sequence that have passed and have no fate yet.
class Undecided {
public:
    void add(PacketRecord& record, FrameNumber frame) { open_.emplace(record.relative_psn, std::pair{&record, frame}); }

    void decide(const FateEvent& event) {
        // A NAK may still show that a request which had timed out was lost.
        if (event.fate != Fate::timed_out) decide(timed_out_, event, 0);
        decide(open_, event, event.transmission);
    }

private:
    using Records = std::multimap<RelativePsn, std::pair<PacketRecord*, FrameNumber>>;

    void decide(Records& records, const FateEvent& event, FrameNumber from) {
        for (auto at = records.lower_bound(event.first); at != records.end() && at->first < event.end;) {
            auto node = records.extract(at++);
            const auto [record, frame] = node.mapped();
            // A request that drew an RNR NAK has arrived.
            if (frame < from || (record->answered_in != 0 && record->answered_in < event.before)) continue;
            record->fate = event.fate;
            if (event.fate == Fate::timed_out) timed_out_.insert(std::move(node));
        }
    }

    Records open_;
    Records timed_out_;
};

}  // namespace

std::optional<Duration> PacketIndex::latency_at(FrameNumber frame) const {
    const PacketRecord& record = (*this)[frame];
    if (record.message_began == 0) return std::nullopt;
    FrameNumber response = record.answered_in != 0 ? record.answered_in : frame;
    if (const auto last = completed_by_.find(frame); last != completed_by_.end()) response = last->second;
    return std::max((*this)[response].time - (*this)[record.message_began].time, Duration{});
}

std::uint32_t PacketIndex::gap_before(FrameNumber frame) const {
    const auto found = gaps_.find(frame);
    return found != gaps_.end() ? found->second : 0;
}

std::span<const std::uint32_t> PacketIndex::frames_of(ConnectionId id) const {
    const std::size_t start = connection_starts_.at(raw(id));
    return std::span{frames_by_connection_}.subspan(start, connection_starts_.at(raw(id) + 1) - start);
}

PacketRecord& IndexBuilder::at(FrameNumber frame) {
    if (frame == index_.frame_count_) return index_.records_.back();
    if (frame > INT32_MAX) throw InputError{"the capture has over 2^31 frames"};
    for (; index_.frame_count_ < frame; ++index_.frame_count_) index_.records_.emplace_back();
    return index_.records_[frame - 1];
}

PacketRecord& IndexBuilder::add_frame(const Frame& frame) {
    constexpr std::int64_t last_offset = (std::int64_t{1} << 43) - 1;
    PacketRecord& record = at(frame.number);
    record.time = frame.time;
    record.file_offset = frame.file_offset & last_offset;
    return record;
}

void IndexBuilder::packet(const PacketEvent& event) {
    PacketRecord& record = at(event.observed.frame);
    record.time = event.observed.time;
    record.read_headers(event.observed.packet);
    record.kind = event.copy_of != 0 ? PacketRecord::Kind::mirror_copy : PacketRecord::Kind::packet;
    if (event.copy_of != 0) {
        const PacketRecord& original = at(event.copy_of);
        record.repeats = static_cast<std::uint32_t>(event.copy_of);
        record.flow = original.flow;
        record.owner = original.owner;
        record.is_from_initiator = original.is_from_initiator;
        record.relative_psn = original.relative_psn;
        record.is_placed = original.is_placed;
        return;
    }
    if (event.owner.flow) record.flow = raw(*event.owner.flow);
    if (const auto connection = event.owner.flow ? connection_of(*event.owner.flow) : event.owner.connection)
        record.owner = raw(*connection);
    record.is_from_initiator = event.owner.is_initiator;
}

void IndexBuilder::joined(FlowId flow, ConnectionId connection) {
    if (raw(flow) >= connections_.size()) connections_.resize(raw(flow) + std::size_t{1});
    connections_[raw(flow)] = connection;
}

std::optional<ConnectionId> IndexBuilder::connection_of(FlowId flow) const {
    return raw(flow) < connections_.size() ? connections_[raw(flow)] : std::nullopt;
}

void IndexBuilder::placed(const PsnEvent& event) {
    PacketRecord& record = at(event.frame);
    if (record.is_placed) {
        record.flow = raw(event.requester);
        record.owner = PacketRecord::nobody;
        record.is_retransmission = false;
        record.repeats = 0;
        index_.gaps_.erase(event.frame);
    }
    record.is_placed = true;
    record.relative_psn = narrow(event.psn);
    if (event.gap != 0) index_.gaps_[event.frame] = event.gap;
}

void IndexBuilder::retransmitted(FrameNumber frame, FrameNumber previous) {
    at(frame).is_retransmission = true;
    at(frame).repeats = static_cast<std::uint32_t>(previous);
}

void IndexBuilder::answered(FrameNumber request, FrameNumber response) {
    at(request).answered_in = static_cast<std::uint32_t>(response);
    at(response).answers = static_cast<std::uint32_t>(request);
}

void IndexBuilder::recovered(const EpisodeEvent& event) {
    if (event.retry != 0) at(event.retry).starts_retry = true;
}

void IndexBuilder::completed(const CompletionEvent& event) {
    PacketRecord& request = at(event.last_request);
    request.message_began = at(event.response).message_began = static_cast<std::uint32_t>(event.first_request);
    // A READ is answered by its first response, and completed by its last.
    if (request.answered_in != event.response) index_.completed_by_[event.last_request] = event.response;
}

void IndexBuilder::suspected(const Finding& finding) {
    if (finding.icrc) at(finding.frame).is_damaged = true;
}

void IndexBuilder::found(const Finding& finding) {
    if (finding.frame == 0) return;
    PacketRecord& record = at(finding.frame);
    record.alarm = std::max(Alarm{record.alarm}, alarm_for(finding.severity));
    record.is_blamed |=
        finding.rule->blame != Blame::nobody && finding.severity != Severity::note && finding.place.size > 0;
    if (finding.evidence == Evidence::dropped) record.fate = Fate::lost;
}

PacketIndex IndexBuilder::take_index(const ConnectionTable& table) {
    resolve_owners(table);
    list_connections(table.connection_count());
    for (const Connection& connection : table.connections()) number_unplaced(connection.id);

    std::ranges::stable_sort(fates_, {}, [](const FateEvent& it) { return std::pair{it.requester, it.before}; });
    for (auto first = fates_.begin(); first != fates_.end();) {
        const auto last = std::ranges::upper_bound(first, fates_.end(), first->requester, {}, &FateEvent::requester);
        apply_fates(table[table[first->requester].connection.value()], {first, last});
        first = last;
    }
    mark_repeated();
    return std::move(index_);
}

void IndexBuilder::resolve_owners(const ConnectionTable& table) {
    for (PacketRecord& record : index_.records_) {
        if (record.flow == PacketRecord::nobody) continue;
        const Flow& flow = table[FlowId{record.flow}];
        record.owner = flow.connection ? raw(*flow.connection) : PacketRecord::nobody;
        if (!flow.connection) continue;
        // Both ends may be on one host.
        const Connection& connection = table[*flow.connection];
        record.is_from_initiator = connection.flows[1] != &flow && flow.key.source == connection.addresses[0];
    }
}

void IndexBuilder::list_connections(std::size_t count) {
    std::vector<std::size_t>& starts = index_.connection_starts_;
    starts.resize(count + 1);
    for (const PacketRecord& record : index_.records_) {
        if (record.connection()) ++starts[record.owner + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    index_.frames_by_connection_.resize(starts.back());
    std::vector<std::size_t> next = starts;
    for (std::uint32_t frame = 1; const PacketRecord& record : index_.records_) {
        if (record.connection()) index_.frames_by_connection_[next[record.owner]++] = frame;
        ++frame;
    }
}

/// No scoreboard takes a response whose requester is never found, or a packet of the wrong service. Such a packet
/// counts from its neighbour.
void IndexBuilder::number_unplaced(ConnectionId id) {
    std::array<const PacketRecord*, 2> neighbours{};
    const auto for_each_sequenced = [&](auto visit) {
        for (const std::uint32_t frame : index_.frames_of(id)) {
            PacketRecord& record = index_.records_[frame - 1];
            if (record.has_bth && record.opcode().is_connected()) visit(record, neighbours.at(record.requester()));
        }
    };
    bool has_unplaced = false;
    for_each_sequenced([&](const PacketRecord& record, const PacketRecord*& neighbour) {
        has_unplaced |= !record.is_placed;
        if (record.is_placed && neighbour == nullptr) neighbour = &record;
    });
    if (!has_unplaced) return;
    for_each_sequenced([](PacketRecord& record, const PacketRecord*& neighbour) {
        if (!record.is_placed && neighbour != nullptr)
            record.relative_psn = narrow(unwrap_psn(record.psn(), neighbour->relative_psn, neighbour->psn()));
        record.is_placed = true;
        neighbour = &record;
    });
}

void IndexBuilder::apply_fates(const Connection& connection, std::span<const FateEvent> events) {
    const std::size_t requester =
        connection.flows[0] != nullptr && connection.flows[0]->id == events[0].requester ? 0 : 1;
    const auto frames = index_.frames_of(connection.id);
    Undecided requests;
    Undecided responses;
    auto next = frames.begin();
    for (const FateEvent& event : events) {
        for (; next != frames.end() && *next < event.before; ++next) {
            PacketRecord& record = index_.records_[*next - 1];
            if (record.is_sequenced() && record.requester() == requester && !record.is_nak() && !record.is_lost())
                (record.opcode().is_response() ? responses : requests).add(record, *next);
        }
        (event.packets == FateEvent::Packets::requests ? requests : responses).decide(event);
    }
}

void IndexBuilder::mark_repeated() {
    for (const PacketRecord& record : index_.records_) {
        if (!record.is_retransmission || record.repeats == 0) continue;
        PacketRecord& earlier = at(record.repeats);
        if (earlier.fate == Fate::unknown) earlier.fate = Fate::repeated;
        if (!earlier.is_mad || earlier.answered_in == 0) continue;
        PacketRecord& response = at(earlier.answered_in);
        response.fate = fate_of_response_to_repeated_mad(response.history());
    }
}

}  // namespace rdmascope
