// An application may put its own data in a reply, but a storage server must give the recorded status.
#pragma once

#include "engine/analysis/protocols/status_reader.hpp"
#include "replay/plan/plan.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

/// For one channel. Replies are compared by their tags, so they may come in another order than the recorded one.
class StatusCheck {
public:
    /// Every step of the channel, in order, before its packet can come.
    void add(const Step& step);

    void on_sent(const Transmit& transmit);
    std::optional<Divergence> on_arrival(const Body& body, RelativePsn psn);

private:
    struct Recorded {
        FrameNumber frame = 0;
        OperationStatus status;
    };

    protocols::StatusReader recorded_;
    protocols::StatusReader live_;
    std::multimap<protocols::Tag, Recorded> replies_;
};

}  // namespace rdmascope::replay
