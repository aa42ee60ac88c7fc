#include "engine/index/packet_index.hpp"

#include "engine/base/errors.hpp"

namespace rdmascope {
namespace {

/// Gives each record what is known only at the end: its connection, its direction, and its place in its PSN sequence.
/// It is called for the frames in rising order.
class Placer {
public:
    Placer(const PacketIndex& index, const ConnectionTable& table)
        : index_{index}, sequences_(2 * table.connection_count()) {
        owners_.reserve(table.flow_count());
        for (std::uint32_t id = 0; id < table.flow_count(); ++id) owners_.push_back(owner_of(table[FlowId{id}], table));
    }

    PacketRecord placed(FrameNumber frame) {
        PacketRecord record = owned(frame);
        if (!is_numbered(record)) return record;
        Sequence& sequence = sequences_[record.sequence()];

        // No scoreboard takes a response whose requester is never found, or a packet of the wrong service. Such a
        // packet counts from its neighbour.
        if (!record.is_placed) {
            while (!sequence.neighbour && scout_past(frame)) {
            }
            if (const auto& neighbour = sequence.neighbour)
                record.relative_psn = unwrap_psn(record.psn(), neighbour->first, neighbour->second);
            record.is_placed = true;
        }
        sequence.neighbour = {record.relative_psn, record.psn()};
        record.has_highest_psn = record.is_sequenced() && record.relative_psn > sequence.highest;
        if (record.has_highest_psn) sequence.highest = record.relative_psn;
        return record;
    }

private:
    struct FlowOwner {
        std::uint32_t connection = PacketRecord::nobody;
        bool is_initiator = false;
    };

    struct Sequence {
        std::optional<std::pair<RelativePsn, Psn>> neighbour;
        RelativePsn highest = INT64_MIN;
    };

    static FlowOwner owner_of(const Flow& flow, const ConnectionTable& table) {
        if (!flow.connection) return {};
        // Both ends may be on one host.
        const Connection& connection = table[*flow.connection];
        return {raw(connection.id), connection.flows[1] != &flow && flow.key.source == connection.addresses[0]};
    }

    static bool is_numbered(const PacketRecord& record) {
        return record.connection() && record.has_bth && record.opcode().is_connected();
    }

    PacketRecord owned(FrameNumber frame) const {
        PacketRecord record = index_[frame];
        if (record.flow == PacketRecord::nobody) return record;
        record.owner = owners_[record.flow].connection;
        if (record.connection()) record.is_from_initiator = owners_[record.flow].is_initiator;
        return record;
    }

    /// Looks at one more frame ahead. What it finds serves all sequences, so no frame is looked at twice.
    bool scout_past(FrameNumber frame) {
        scouted_ = std::max(scouted_, frame) + 1;
        if (!index_.has(scouted_)) return false;
        const PacketRecord record = owned(scouted_);
        if (record.is_placed && is_numbered(record) && !sequences_[record.sequence()].neighbour)
            sequences_[record.sequence()].neighbour = {record.relative_psn, record.psn()};
        return true;
    }

    const PacketIndex& index_;
    std::vector<FlowOwner> owners_;
    std::vector<Sequence> sequences_;
    FrameNumber scouted_ = 0;
};

}  // namespace

std::optional<Duration> PacketIndex::latency_at(FrameNumber frame) const {
    const PacketRecord& record = (*this)[frame];
    if (record.message_began == 0) return std::nullopt;
    FrameNumber response = record.answered_in != 0 ? record.answered_in : frame;
    if (record.completed_in != 0) response = record.completed_in;
    return std::max((*this)[response].time - (*this)[record.message_began].time, Duration{});
}

IndexBuilder::IndexBuilder(std::optional<std::size_t> max_memory) : fates_{max_memory ? *max_memory / 8 : SIZE_MAX} {
    index_.records_ = PagedArray<PacketRecord>{max_memory};
}

PacketRecord& IndexBuilder::at(FrameNumber frame) {
    if (frame > INT32_MAX) throw InputError{"the capture has over 2^31 frames"};
    static constexpr PacketRecord blank{};
    while (index_.frame_count() < frame) index_.records_.add(blank);
    return index_.records_.edit(frame - 1);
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
        const PacketRecord& original = index_[event.copy_of];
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
    }
    record.is_placed = true;
    record.relative_psn = event.psn;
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
    at(event.response).message_began = static_cast<std::uint32_t>(event.first_request);
    PacketRecord& request = at(event.last_request);
    request.message_began = static_cast<std::uint32_t>(event.first_request);
    // A READ is answered by its first response, and completed by its last.
    if (request.answered_in != event.response) request.completed_in = static_cast<std::uint32_t>(event.response);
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
    index_.max_response_times_.resize(table.flow_count());
    Placer placer{index_, table};
    for (FrameNumber frame = 1; index_.has(frame); ++frame) {
        const PacketRecord record = placer.placed(frame);
        at(frame) = record;
        if (record.is_retransmission && record.repeats != 0) mark_repeated(record.repeats);
        if (record.answered_in != 0 && record.flow_id() && record.opcode().is_reliable()) time_response(record);
    }
    std::exchange(fates_, FateLog{0}).apply(index_.records_, table);
    index_.records_.flush();
    return std::move(index_);
}

void IndexBuilder::mark_repeated(FrameNumber frame) {
    PacketRecord& record = at(frame);
    if (record.fate == Fate::unknown) record.fate = Fate::repeated;
    if (!record.is_mad || record.answered_in == 0) return;
    PacketRecord& response = at(record.answered_in);
    response.fate = fate_of_response_to_repeated_mad(response.history());
}

void IndexBuilder::time_response(const PacketRecord& request) {
    std::optional<Duration>& longest = index_.max_response_times_[request.flow];
    longest = std::max(longest.value_or(Duration{}), index_[request.answered_in].time - request.time);
}

}  // namespace rdmascope
