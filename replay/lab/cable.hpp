// Joins a guest's network card to a link outside.
#pragma once

#include "replay/live/link.hpp"
#include "replay/live/pair_filter.hpp"
#include "replay/live/waiting.hpp"
#include "replay/player/result.hpp"

namespace rdmascope::replay {

class Cable {
public:
    Cable(Link& guest, Link& outside, std::optional<PairFilter> filter, Tap tap)
        : out_{guest, outside}, in_{outside, guest}, filter_{filter}, tap_{std::move(tap)} {}

    /// Carries what it can, and says what to wait for, and until when at most.
    std::optional<Time> carry(WaitList& list);

private:
    struct Way {
        Link& from;
        Link& to;
        std::optional<ByteVector> held;  ///< it found the link full
    };

    void carry(Way& way);
    bool may_cross(Bytes frame, const Way& way);

    Way out_;
    Way in_;
    std::optional<PairFilter> filter_;
    Tap tap_;
};

}  // namespace rdmascope::replay
