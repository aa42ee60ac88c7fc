// Joins a guest's network card to a link outside.
#pragma once

#include "replay/live/link.hpp"
#include "replay/live/waiting.hpp"
#include "replay/player/result.hpp"

namespace rdmascope::replay {

class Cable {
public:
    /// With a `peer`, only frames between it and the guest's `addresses` cross.
    Cable(Link& guest, Link& outside, std::vector<Gid> addresses, std::optional<Gid> peer, Tap tap)
        : out_{guest, outside},
          in_{outside, guest},
          addresses_{std::move(addresses)},
          peer_{peer},
          tap_{std::move(tap)} {}

    /// Carries what it can, and says what to wait for, and until when at most.
    std::optional<Time> carry(WaitList& list);

private:
    struct Way {
        Link& from;
        Link& to;
        std::optional<ByteVector> held;  ///< it found the link full
    };

    void carry(Way& way);
    bool may_cross(Bytes frame, const Way& way) const;

    Way out_;
    Way in_;
    std::vector<Gid> addresses_;
    std::optional<Gid> peer_;
    Tap tap_;
};

}  // namespace rdmascope::replay
