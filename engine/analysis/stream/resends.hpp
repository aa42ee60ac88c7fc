// Tells a requester that goes back from packets that merely pass the tap out of order.
#pragma once

#include "engine/analysis/rare.hpp"
#include "engine/analysis/stream/exchange.hpp"
#include "engine/analysis/stream/psn_sequence.hpp"

namespace rdmascope {

/// Under go-back-N a retry sends everything again from one PSN on. That is a run.
class Resends {
public:
    enum class Step : std::uint8_t { first_time, overtaken, starts_run, continues_run };

    /// A request beyond the highest PSN so far.
    void add_new(Psn psn) {
        is_catching_up_ = false;
        straggler_count_ = 0;
        latest_ = psn;
    }

    /// Any other. `previous` is the last frame with this PSN, or 0. `asked_for` is the PSN of a NAK that awaits its
    /// retry.
    Step add_old(const Request& request, PsnSequence::Arrival arrival, FrameNumber previous,
                 std::optional<Psn> asked_for);

    /// The latest run. It may have begun with PSNs that the tap had not seen before, which only its first repeat shows.
    const Moment& run_began() const { return history_->run; }
    Psn run_psn() const { return history_->run_psn; }
    bool run_began_in_gap() const { return history_->run_began_in_gap; }

    /// Whether the latest run has gone past a request that was last seen in `frame`.
    bool has_skipped(Psn psn, FrameNumber frame) const {
        return frame < history_->run.frame && latest_ - psn > 0 && history_->latest_resend > frame;
    }

    bool is_behind(Psn psn) const { return latest_ - psn > 0; }
    bool would_continue(Psn psn) const { return is_catching_up_ && psn - latest_ > 0; }
    FrameNumber latest_resend() const { return history_->latest_resend; }
    std::uint64_t resent() const { return history_->resent; }
    std::uint64_t overtaken() const { return history_->overtaken; }
    const Moment& first_overtaken() const { return history_->first_overtaken; }

    /// These turned out to be no resends.
    void retract(std::uint64_t packets) {
        if (History* history = history_.if_edited()) history->resent -= std::min(history->resent, packets);
    }

private:
    struct History {
        Moment run;
        Moment first_overtaken;
        Moment stragglers;  ///< the first of the overtaken packets that have just come in a row
        FrameNumber latest_resend = 0;
        std::uint64_t resent = 0;
        std::uint64_t overtaken = 0;
        Psn straggler_psn;
        Psn run_psn;
        bool run_began_in_gap = false;
    };

    void record(const Request& request, PsnSequence::Arrival arrival, Step step);
    Step classify(const Request& request, PsnSequence::Arrival arrival, FrameNumber previous,
                  std::optional<Psn> asked_for) const;

    Rare<History> history_;
    std::uint32_t straggler_count_ = 0;
    Psn latest_;
    bool is_catching_up_ = false;
};

}  // namespace rdmascope
