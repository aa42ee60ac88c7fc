// Reads a trace a window at a time, plans its QPs, and gives their packets in the order of the replay. It holds a few
// windows, and the packets that were in flight at the end of the latest. The first window is planned as a whole. Later
// ones are planned in slices that fit in the processor's cache.
#pragma once

#include <deque>

#include "replay/planner/stream/open_qp.hpp"
#include "replay/planner/stream/split.hpp"

namespace rdmascope::replay {

class PlannedPackets {
public:
    struct Slice {
        std::vector<QpPacketRef> order;
        BatchExtent extent;
        bool ends_window = true;
    };

    /// The same trace and options always give the same packets and channel IDs. If the `channels` of the whole trace
    /// are known from an earlier pass, each stretch comes with its own. The arguments must outlive this object.
    PlannedPackets(const Trace& trace, const SidrQps& sidr_qps, const PlanOptions& options, Detail detail,
                   Remarks& remarks, std::span<const Channel> channels = {});

    /// The packets last until the next call. Nothing after the last slice. Throws InputError, with the frame and the
    /// reason, if the trace cannot be replayed.
    std::optional<Slice> next();

    /// Whether the latest slice was the last.
    bool has_ended() const { return has_ended_; }

private:
    static constexpr std::size_t no_qp = SIZE_MAX;

    struct Qp {
        OpenQp open;
        std::optional<ChannelId> id;
        std::array<FrameNumber, 4> latest_places{};  ///< of the requests and the responses of each host
        FrameNumber response_frame = 0;              ///< of our latest response
        RelativePsn response_psn = 0;
        bool is_listed = false;  ///< in `waiting_qps_`
    };

    struct Connection {
        Service service{};
        std::size_t qp = no_qp;  ///< unless its packets belong to a UD QP
    };

    /// A planned packet that waits for the packets that come before it.
    struct Held {
        FrameNumber place = 0;  ///< the frame at which it is played
        FrameNumber reach = 0;  ///< the place of the last packet of its stretch
        QpPacketRef ref;
        std::unique_ptr<QpTrace> stretch;  ///< the last packet of a stretch owns it
    };

    bool read_slice();
    void begin_window();
    void add(TracePacket&& packet);
    std::size_t qp_of(const TracePacket& packet);
    void plan_waiting_qps(bool has_ended);
    void hold(Qp& qp, std::unique_ptr<QpTrace> stretch);
    FrameNumber find_horizon() const;

    PlanningContext context_;
    const SidrQps& sidr_qps_;
    std::span<const Channel> known_channels_;
    PacketReader reader_;

    std::vector<Qp> qps_;
    std::vector<Connection> connections_;  ///< by ID
    std::map<ChannelKey, std::size_t> by_other_key_;
    std::vector<std::size_t> waiting_qps_;
    std::uint32_t channels_ = 0;

    FrameNumber latest_frame_ = 0;
    std::deque<FrameNumber> window_starts_;  ///< of the latest few: the last frame before each
    std::size_t window_bytes_ = 0;           ///< that have been read; 0 between two windows
    std::vector<Held> held_;
    std::vector<std::unique_ptr<QpTrace>> finished_;  ///< whose last packets the latest slice has
    bool has_ended_ = false;
};

}  // namespace rdmascope::replay
