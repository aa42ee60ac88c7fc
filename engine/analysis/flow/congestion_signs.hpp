// What one flow's packets show of congestion. A healthy flow has none of it.
#pragma once

#include <vector>

#include "engine/base/number_format.hpp"
#include "engine/wire/frame.hpp"

namespace rdmascope {

/// Bytes on the wire, and the time that they took while their sender had more to send.
struct Pace {
    std::uint64_t bytes = 0;
    Duration time{};

    void add(const Pace& more) {
        bytes += more.bytes;
        time += more.time;
    }

    /// In bits a second.
    std::optional<double> rate() const {
        return time > Duration{} ? std::optional{static_cast<double>(bytes) * 8 / seconds_in(time)} : std::nullopt;
    }
};

/// How often something happened, and when.
struct Occurrences {
    std::uint64_t count = 0;
    Moment first;
    Time last{};

    void add(const Occurrences& more) {
        if (more.count == 0) return;
        if (count == 0 || more.first.time < first.time) first = more.first;
        last = count == 0 ? more.last : std::max(last, more.last);
        count += more.count;
    }

    void add(const Moment& moment) { add({1, moment, moment.time}); }
    Duration span() const { return last - first.time; }
};

/// What one port's pauses of one priority did to a sender.
struct PauseEffect {
    std::size_t pauser = 0;
    Duration waited{};   ///< the pause time during which no packet passed
    Duration ignored{};  ///< the pause time during which packets continued to pass
    Occurrences pauses;  ///< that either of these counts
};

struct CongestionSigns {
    Occurrences marks;                       ///< on its packets with payload
    Occurrences cnps;                        ///< that Traffic::cnps counts
    Occurrences retries;                     ///< that concern its payload; each begins with the packet before it
    std::uint64_t packets_before_retry = 0;  ///< before the first one
    std::optional<Pace> pace_before;         ///< the flow's pace at its first mark or CNP
    std::optional<Time> latest_slowdown;     ///< its latest mark, CNP or retry
    std::vector<PauseEffect> pauses;
    std::optional<std::size_t> stopped_by;  ///< the port whose storm it may have waited for
};

}  // namespace rdmascope
