// The events of the analysis, stored by frame. The plugin, the GUI, compare and the replay planner read PSNs, losses
// and blame here, and none of them works these out again.
#pragma once

#include <deque>
#include <unordered_map>

#include "engine/analysis/flow/connection_table.hpp"
#include "engine/index/operation_index.hpp"
#include "engine/index/packet_record.hpp"

namespace rdmascope {

class PacketIndex {
public:
    const PacketRecord& operator[](FrameNumber frame) const { return records_[frame - 1]; }
    bool has(FrameNumber frame) const { return frame >= 1 && frame <= frame_count_; }
    FrameNumber frame_count() const { return frame_count_; }

    /// Of the message that this request ends, or that this response completes.
    std::optional<Duration> latency_at(FrameNumber frame) const;

    /// How many PSNs the capture lacked just before this request or READ response, when it passed.
    std::uint32_t gap_before(FrameNumber frame) const;

    std::optional<OperationOnFrame> operation_at(FrameNumber frame) const { return operations_.at(frame); }

    /// Only for a finished index.
    std::span<const std::uint32_t> frames_of(ConnectionId id) const;

private:
    friend class IndexBuilder;

    std::deque<PacketRecord> records_;
    FrameNumber frame_count_ = 0;
    std::unordered_map<FrameNumber, std::uint32_t> gaps_;
    std::unordered_map<FrameNumber, FrameNumber> completed_by_;  ///< requests whose `answered_in` is another frame
    OperationIndex operations_;
    std::vector<std::uint32_t> frames_by_connection_;
    std::vector<std::size_t> connection_starts_;  ///< in that list
};

/// Listens to an analyser. A front end that needs more than the index derives from it.
class IndexBuilder : public Sink {
public:
    /// Gives a frame of any kind its time and its place in the file. Throws beyond 2^31 frames.
    PacketRecord& add_frame(const Frame& frame);

    void packet(const PacketEvent& event) override;
    void joined(FlowId flow, ConnectionId connection) override;
    void placed(const PsnEvent& event) override;
    void retransmitted(FrameNumber frame, FrameNumber previous) override;
    void answered(FrameNumber request, FrameNumber response) override;
    void recovered(const EpisodeEvent& event) override;
    void decided(const FateEvent& event) override { fates_.push_back(event); }
    void completed(const CompletionEvent& event) override;
    void operation(Protocol protocol, const OperationRecord& operation) override {
        index_.operations_.update(protocol, operation);
    }
    void transferred(FrameNumber frame, FrameNumber request) override {
        index_.operations_.add_transfer(frame, request);
    }
    void suspected(const Finding& finding) override;
    void found(const Finding& finding) override;

    /// As far as it has been built. Its fates, and connections that were not known at the time, are still missing.
    const PacketIndex& index() const { return index_; }
    std::optional<ConnectionId> connection_of(FlowId flow) const;

    /// For when the analyser has finished. References to records stay valid.
    PacketIndex take_index(const ConnectionTable& table);

private:
    PacketRecord& at(FrameNumber frame);
    void resolve_owners(const ConnectionTable& table);
    void list_connections(std::size_t count);
    void number_unplaced(ConnectionId id);
    void mark_repeated();
    void apply_fates(const Connection& connection, std::span<const FateEvent> events);

    PacketIndex index_;
    std::vector<std::optional<ConnectionId>> connections_;  ///< by flow
    std::vector<FateEvent> fates_;
};

}  // namespace rdmascope
