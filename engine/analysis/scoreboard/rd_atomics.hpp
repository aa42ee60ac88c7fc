// The READs and atomics of one requester: those in flight, and the latest others, which may still be retransmitted.
#pragma once

#include <vector>

#include "engine/analysis/events/reporter.hpp"
#include "engine/analysis/scoreboard/packets.hpp"
#include "engine/base/interval_set.hpp"

namespace rdmascope {

namespace rules {
extern const Rule read_length;
extern const Rule read_depth;
extern const Rule duplicate_differs;
extern const Rule atomic_repeated;
}  // namespace rules

struct RdAtomic {
    Request request;  ///< as first sent
    Moment latest_sent;
    RelativePsn latest_psn = 0;  ///< a READ may be retransmitted from one of its later PSNs on
    FrameNumber first_response = 0;
    std::optional<std::uint64_t> original;  ///< what an atomic returned
    std::uint16_t depth = 0;                ///< how many were in flight when it was sent, itself included
    bool is_complete = false;
    bool is_response_overtaken = false;  ///< since it was last sent, by a response that acknowledges it

    bool was_retransmitted() const { return latest_sent.frame != request.frame; }
};

/// Each `mtu` is the responder's.
class RdAtomics {
public:
    void add(const Request& request, RelativePsn acknowledged_end, std::optional<PathMtu> mtu, const CmQpParams& agreed,
             Reporter& report);
    void on_retransmission(const Request& request, std::optional<PathMtu> mtu, Reporter& report);

    /// For a response with data. Returns the READ or atomic that it completes, if any. `overtaker` is the frame of the
    /// response before it if that has acknowledged its PSN, and else 0.
    const RdAtomic* on_response(const Response& response, FrameNumber overtaker, std::optional<PathMtu> mtu,
                                const CmQpParams& agreed, Reporter& report);

    /// The one whose responses take this PSN.
    const RdAtomic* find(RelativePsn psn, std::optional<PathMtu> mtu) const;
    std::span<const RdAtomic> kept() const { return kept_; }
    const RdAtomic* oldest() const { return kept_.empty() ? nullptr : &kept_.front(); }

    /// The max number that were in flight at once.
    std::uint16_t max_depth() const { return max_depth_; }

    /// Whether the response with this PSN has passed since the requester last asked for it, and no lower one after it.
    bool has_response(RelativePsn psn) const { return responses_.contains(psn); }
    void forget_responses_from(RelativePsn psn) { responses_.remove(psn, INT64_MAX); }

    /// Whether one of the latest READs and atomics lacks a response before this PSN.
    bool lacks_response_before(RelativePsn psn, std::optional<PathMtu> mtu) const;

private:
    /// A request beyond the agreed depth, unless the capture missed the response that made room for it.
    struct Excess : Moment {
        Psn wire_psn;
        RelativePsn oldest = 0;  ///< the request that should have completed first
        std::uint16_t depth = 0;
        Opcode opcode{};
    };

    RdAtomic* find_to_update(RelativePsn psn, std::optional<PathMtu> mtu);
    void check_depth(const RdAtomic& completed, const Response& response, const CmQpParams& agreed, Reporter& report);

    std::vector<RdAtomic> kept_;  ///< in PSN order
    IntervalSet<RelativePsn> responses_;
    std::optional<Excess> excess_;
    std::optional<Severity> reported_depth_;
    std::uint16_t max_depth_ = 0;
};

}  // namespace rdmascope
