// Replays one candidate after another against what --to names, and says what each shows.
#pragma once

#include "cli/replay/replay_targets.hpp"
#include "cli/shrink/shrink.hpp"
#include "replay/probe/runner.hpp"

namespace rdmascope::cli {

class ShrinkTarget {
public:
    /// It checks its arguments, and starts nothing yet.
    explicit ShrinkTarget(const ShrinkArguments& arguments);

    replay::PeerKind kind() const {
        return to_.kernel || to_.link ? replay::PeerKind::agent : replay::PeerKind::builtin;
    }

    /// The first plan decides the live addresses, and the size of a guest.
    replay::Symptoms play(const replay::Plan& plan);
    probes::Result run(const probes::Probe& probe);

    std::string description() const { return rig_ ? rig_->description() : "the built-in endpoint"; }

private:
    void set_up(const replay::Plan& plan);

    const ShrinkArguments& arguments_;
    Destination to_;
    std::vector<replay::Hosts> pairs_;
    std::optional<replay::LiveDut> rig_;
    bool is_set_up_ = false;
};

}  // namespace rdmascope::cli
