#pragma once

#include <csignal>
#include <thread>

namespace rdmascope::replay {

/// A thread that takes no signals, since Ctrl-C is for the one that waits. It inherits that, so none slips in early.
template <typename Work>
[[nodiscard]] std::jthread start_helper(Work work) {
    struct AllBlocked {
        sigset_t before{};

        AllBlocked() {
            sigset_t all{};
            sigfillset(&all);
            pthread_sigmask(SIG_BLOCK, &all, &before);
        }
        AllBlocked(const AllBlocked&) = delete;
        AllBlocked& operator=(const AllBlocked&) = delete;
        ~AllBlocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    } const blocked;
    return std::jthread{std::move(work)};
}

}  // namespace rdmascope::replay
