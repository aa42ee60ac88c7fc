// Responses for PSNs that the capture has not shown yet. The capture recorded them early or missed their requests,
// or else they are ghosts.
#pragma once

#include <vector>

#include "engine/analysis/events/reporter.hpp"
#include "engine/analysis/scoreboard/packets.hpp"

namespace rdmascope {

namespace rules {
extern const Rule ghost_ack;
}

class EarlyResponses {
public:
    void add(const Response& response);

    /// The one with the lowest PSN, if that lies before `end` or there is no room for it.
    std::optional<Response> take(RelativePsn end);

    /// `response` is the first to `request`. An early one with a higher PSN that came before both may be a ghost.
    void check_for_ghosts(const Request& request, const Response& response, Reporter& report);

    /// The capture ends with `end` as the next PSN. Reports the ghosts, and returns the rest.
    std::vector<Response> finish(RelativePsn end, Reporter& report);

    bool empty() const { return held_.empty(); }

private:
    struct Held : Response {
        std::uint32_t passed_by = 0;  ///< exchanges with lower PSNs that came after it
        FrameNumber first_passing = 0;
        Psn acknowledged;  ///< the highest PSN by then
    };

    static Finding ghost(const Held& held);

    std::vector<Held> held_;  ///< in PSN order
};

}  // namespace rdmascope
