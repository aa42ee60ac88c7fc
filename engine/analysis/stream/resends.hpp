// Tells a requester that goes back from packets that merely pass the tap out of order.
#pragma once

#include "engine/analysis/stream/exchange.hpp"
#include "engine/analysis/stream/psn_sequence.hpp"

namespace rdmascope {

/// Under go-back-N a retry sends everything again from one PSN on. That is a run.
class Resends {
public:
    enum class Step : std::uint8_t { first_time, overtaken, starts_run, continues_run };

    /// `previous` is the last frame with this PSN, or 0. `asked_for` is the PSN of a NAK that awaits its retry.
    Step add(const Request& request, PsnSequence::Arrival arrival, FrameNumber previous, std::optional<Psn> asked_for);

    /// The latest run. It may have begun with PSNs that the tap had not seen before, which only its first repeat shows.
    const Moment& run_began() const { return run_; }
    Psn run_psn() const { return run_psn_; }
    bool run_began_in_gap() const { return run_began_in_gap_; }

    /// Whether the latest run has gone past a request that was last seen in `frame`.
    bool has_skipped(Psn psn, FrameNumber frame) const {
        return frame < run_.frame && latest_ - psn > 0 && latest_resend_ > frame;
    }

    bool is_behind(Psn psn) const { return latest_ - psn > 0; }
    bool would_continue(Psn psn) const { return is_catching_up_ && psn - latest_ > 0; }
    FrameNumber latest_resend() const { return latest_resend_; }
    std::uint64_t resent() const { return resent_; }
    std::uint64_t overtaken() const { return overtaken_; }
    const Moment& first_overtaken() const { return first_overtaken_; }

    /// These turned out to be no resends.
    void retract(std::uint64_t packets) { resent_ -= std::min(resent_, packets); }

private:
    Step classify(const Request& request, PsnSequence::Arrival arrival, FrameNumber previous,
                  std::optional<Psn> asked_for) const;

    Moment run_;
    Moment first_overtaken_;
    Moment stragglers_;  ///< the first of the overtaken packets that have just come in a row
    FrameNumber latest_resend_ = 0;
    std::uint64_t resent_ = 0;
    std::uint64_t overtaken_ = 0;
    std::uint32_t straggler_count_ = 0;
    Psn straggler_psn_;
    Psn run_psn_;
    Psn latest_;
    bool is_catching_up_ = false;
    bool run_began_in_gap_ = false;
};

}  // namespace rdmascope
