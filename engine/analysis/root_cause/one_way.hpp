// One direction of a connection, as the finders of root causes read it.
#pragma once

#include <fmt/format.h>

#include "engine/analysis/events/root_cause.hpp"
#include "engine/analysis/verdict/summary.hpp"

namespace rdmascope {

/// The packets from one end of a connection to the other.
struct OneWay {
    OneWay(const ConnectionSummary& summary, std::size_t sending_end)
        : sender{summary.ends.at(sending_end)},
          receiver{summary.ends.at(1 - sending_end)},
          path{summary.paths->at(sending_end)},
          from{to_string(sender.address)},
          to{to_string(receiver.address)} {}

    const ConnectionEnd& sender;
    const ConnectionEnd& receiver;
    const PathEvidence& path;
    std::string from;
    std::string to;
};

/// The same cause, for which the capture has less evidence.
inline RootCause only_possible(RootCause cause) {
    cause.certainty = Certainty::possible;
    return cause;
}

}  // namespace rdmascope
