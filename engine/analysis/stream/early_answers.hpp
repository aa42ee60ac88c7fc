// Responses for PSNs that the capture has not shown yet: recorded early, answers to what it lost, or ghosts.
#pragma once

#include "engine/analysis/stream/exchange.hpp"
#include "engine/analysis/stream/reporter.hpp"

namespace rdmascope {

class EarlyAnswers {
public:
    void add(const Response& response);

    /// The first, if its PSN lies before `end`.
    std::optional<Response> take_before(Psn end);

    /// The first, if there is no room for it.
    std::optional<Response> take_surplus();

    /// `answer` is the first to `request`. An early one that both came after, with a higher PSN, may be a ghost.
    void weigh(const Request& request, const Response& answer, Reporter& report);

    /// The capture ends with `end` as the next PSN. Reports the ghosts, and returns the rest.
    std::vector<Response> finish(Psn end, Reporter& report);

    bool empty() const { return held_.empty(); }

private:
    struct Held : Response {
        std::uint32_t passed_by = 0;  ///< exchanges with lower PSNs that came after it
        FrameNumber first_passing = 0;
        Psn sent;  ///< the highest PSN that had been answered by then
    };

    static Finding ghost(const Held& held);

    std::vector<Held> held_;  ///< in PSN order
};

}  // namespace rdmascope
