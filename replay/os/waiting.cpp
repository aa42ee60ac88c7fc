#include "replay/os/waiting.hpp"

#include <fmt/format.h>

#include <csignal>

#include "engine/base/descriptor.hpp"
#include "engine/base/errors.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::array interrupts{SIGINT, SIGTERM, SIGHUP};

volatile std::sig_atomic_t is_interrupted = 0;

}  // namespace

Time clock_now() {
    using namespace std::chrono;
    static const Duration offset = system_clock::now().time_since_epoch() - steady_clock::now().time_since_epoch();
    return steady_clock::now().time_since_epoch() + offset;
}

void catch_interrupts(BlockedCalls blocked_calls) {
    struct sigaction action{};
    sigaction(SIGHUP, nullptr, &action);
    const bool is_under_nohup = action.sa_handler == SIG_IGN;
    action.sa_flags = blocked_calls == BlockedCalls::go_on ? SA_RESTART : 0;
    action.sa_handler = [](int /*signal*/) { is_interrupted = 1; };
    for (const int number : interrupts) {
        if (number != SIGHUP || !is_under_nohup) sigaction(number, &action, nullptr);
    }
    action.sa_handler = SIG_IGN;
    sigaction(SIGPIPE, &action, nullptr);
}

void throw_if_interrupted() {
    if (is_interrupted != 0) throw Interrupted{};
}

void wait_for(WaitList descriptors, std::optional<Time> deadline) {
    // Blocked between the test and the wait, so that none slips in unseen.
    sigset_t blocked{};
    sigset_t before{};
    sigemptyset(&blocked);
    for (const int number : interrupts) sigaddset(&blocked, number);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const std::int64_t left = deadline ? std::max(*deadline - clock_now(), Duration{}).count() : 0;
    const timespec timeout{left / 1'000'000'000, left % 1'000'000'000};
    if (is_interrupted == 0) ppoll(descriptors.data(), descriptors.size(), deadline ? &timeout : nullptr, &before);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    throw_if_interrupted();
}

void fail_with_errno(std::string_view what) {
    throw SystemError{fmt::format("{}: {}", what, last_system_error())};
}

}  // namespace rdmascope::replay
