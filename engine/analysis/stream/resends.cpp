#include "engine/analysis/stream/resends.hpp"

namespace rdmascope {

using Arrival = PsnSequence::Arrival;

Resends::Step Resends::classify(const Request& request, Arrival arrival, FrameNumber previous,
                                std::optional<Psn> asked_for) const {
    if (would_continue(request.psn)) return Step::continues_run;
    if (asked_for == request.psn) return Step::starts_run;
    if (arrival == Arrival::late) return Step::overtaken;

    // Packets of one run may overtake each other too.
    const bool run_is_recent = history_->run.frame != 0 && request.time - history_->run.time < tap_jitter;
    const bool run_had_it = previous != 0 ? previous >= history_->run.frame : request.psn == history_->run_psn;
    return run_is_recent && !run_had_it ? Step::continues_run : Step::starts_run;
}

Resends::Step Resends::add_old(const Request& request, Arrival arrival, FrameNumber previous,
                               std::optional<Psn> asked_for) {
    const Step step = classify(request, arrival, previous, asked_for);
    is_catching_up_ = step == Step::starts_run || step == Step::continues_run;
    record(request, arrival, step);
    if (step != Step::overtaken) straggler_count_ = 0;
    latest_ = request.psn;
    return step;
}

void Resends::record(const Request& request, Arrival arrival, Step step) {
    History& history = history_.edit();
    const bool follows_stragglers = straggler_count_ > 0 && request.psn - latest_ > 0;
    if (step == Step::overtaken) {
        if (history.overtaken++ == 0) history.first_overtaken = request.moment();
        if (!follows_stragglers) {
            history.stragglers = request.moment();
            history.straggler_psn = request.psn;
            straggler_count_ = 0;
        }
        ++straggler_count_;
        return;
    }
    if (step == Step::starts_run) {
        history.run = follows_stragglers ? history.stragglers : request.moment();
        history.run_psn = follows_stragglers ? history.straggler_psn : request.psn;
        history.run_began_in_gap = follows_stragglers || arrival == Arrival::late;
        if (follows_stragglers) {
            history.overtaken -= straggler_count_;
            history.resent += straggler_count_;
        }
    }
    ++history.resent;
    history.latest_resend = request.frame;
}

}  // namespace rdmascope
