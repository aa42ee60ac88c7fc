#include "engine/analysis/stream/resends.hpp"

namespace rdmascope {

using Arrival = PsnSequence::Arrival;

Resends::Step Resends::classify(const Request& request, Arrival arrival, FrameNumber previous,
                                std::optional<Psn> asked_for) const {
    if (arrival != Arrival::late && arrival != Arrival::repeat) return Step::first_time;
    if (would_continue(request.psn)) return Step::continues_run;
    if (asked_for == request.psn) return Step::starts_run;
    if (arrival == Arrival::late) return Step::overtaken;

    // Packets of one run may overtake each other too.
    const bool run_is_recent = run_.frame != 0 && request.time - run_.time < tap_jitter;
    const bool run_had_it = previous != 0 ? previous >= run_.frame : request.psn == run_psn_;
    return run_is_recent && !run_had_it ? Step::continues_run : Step::starts_run;
}

Resends::Step Resends::add(const Request& request, Arrival arrival, FrameNumber previous,
                           std::optional<Psn> asked_for) {
    const Step step = classify(request, arrival, previous, asked_for);
    const bool follows_stragglers = straggler_count_ > 0 && request.psn - latest_ > 0;
    if (step == Step::starts_run) {
        run_ = follows_stragglers ? stragglers_ : request.moment();
        run_psn_ = follows_stragglers ? straggler_psn_ : request.psn;
        run_began_in_gap_ = follows_stragglers || arrival == Arrival::late;
        if (follows_stragglers) {
            overtaken_ -= straggler_count_;
            resent_ += straggler_count_;
        }
    }
    if (step == Step::overtaken) {
        if (overtaken_++ == 0) first_overtaken_ = request.moment();
        if (!follows_stragglers) {
            stragglers_ = request.moment();
            straggler_psn_ = request.psn;
            straggler_count_ = 0;
        }
        ++straggler_count_;
    } else {
        straggler_count_ = 0;
    }
    is_catching_up_ = step == Step::starts_run || step == Step::continues_run;
    if (is_catching_up_) {
        ++resent_;
        latest_resend_ = request.frame;
    }
    latest_ = request.psn;
    return step;
}

}  // namespace rdmascope
