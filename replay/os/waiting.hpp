// Real time, and waiting that Ctrl-C can end.
#pragma once

#include <poll.h>

#include <span>
#include <stdexcept>
#include <vector>

#include "engine/wire/types.hpp"

namespace rdmascope::replay {

/// Since the epoch, but it never jumps.
Time clock_now();

class Interrupted : public std::runtime_error {
public:
    Interrupted() : std::runtime_error{"interrupted"} {}
};

/// What becomes of a read or a write that such a signal finds waiting.
enum class BlockedCalls : std::uint8_t { go_on, fail };

/// From now on SIGINT, SIGTERM and SIGHUP make the calls below throw Interrupted, so that destructors stop what was
/// started. A closed pipe becomes an error of the write.
void catch_interrupts(BlockedCalls blocked_calls = BlockedCalls::go_on);
void throw_if_interrupted();

using WaitList = std::vector<pollfd>;

inline pollfd readable(int descriptor) {
    return {descriptor, POLLIN, 0};
}

/// Returns when one of them is ready, or at the deadline.
void wait_for(WaitList descriptors, std::optional<Time> deadline);

/// Throws, with `what` and the cause that errno gives.
[[noreturn]] void fail_with_errno(std::string_view what);

}  // namespace rdmascope::replay
