// Joins a guest's network card to a link outside.
#pragma once

#include "replay/os/waiting.hpp"
#include "replay/target/link/link.hpp"
#include "replay/target/link/pair_filter.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

class Cable {
public:
    Cable(Link& guest, const Mac& guest_mac, Link& outside, std::optional<PairFilter> filter, Tap tap)
        : out_{guest, outside}, in_{outside, guest}, guest_mac_{guest_mac}, filter_{filter}, tap_{std::move(tap)} {}

    /// Carries what it can, and says what to wait for, and until when at most.
    std::optional<Time> carry(WaitList& list);

    bool has_heard_guest_mac_outside() const { return has_heard_guest_mac_outside_; }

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
    Mac guest_mac_;
    std::optional<PairFilter> filter_;
    Tap tap_;
    bool has_heard_guest_mac_outside_ = false;
};

}  // namespace rdmascope::replay
