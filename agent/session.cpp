#include "agent/session.hpp"

#include "engine/base/errors.hpp"

namespace rdmascope::agent {
namespace {

using namespace replay;

// What a stranger may take up.
constexpr std::size_t largest_hello = 512;
constexpr Duration time_for_hello = std::chrono::seconds{5};

/// It takes as long wherever they differ.
bool is_same_secret(std::string_view one, std::string_view other) {
    if (one.size() != other.size()) return false;
    int difference = 0;
    for (std::size_t at = 0; at < one.size(); ++at) difference |= one[at] ^ other[at];
    return difference == 0;
}

}  // namespace

void Session::serve() {
    const Time hello_due = clock_now() + time_for_hello;
    while (true) {
        while (const auto bytes = stream_.receive(is_trusted_ ? largest_message : largest_hello)) {
            const ToAgent message = decode_to_agent(*bytes);
            if (const auto* hello = std::get_if<Hello>(&message)) {
                greet(*hello);
            } else if (target_) {
                target_->submit(std::get<Command>(message));
            } else {
                throw TargetError{"a command arrived outside a session"};
            }
        }
        while (const auto report = target_ ? target_->poll() : std::nullopt) send(*report);
        if (stream_.is_closed()) return;
        if (!is_trusted_ && clock_now() >= hello_due) throw TargetError{"the client did not send a token in time"};

        WaitList list{stream_.waits_for()};
        if (target_) target_->add_to(list);
        wait_for(std::move(list), is_trusted_ ? std::nullopt : std::optional{hello_due});
    }
}

void Session::greet(const Hello& hello) {
    target_.reset();
    Welcome welcome{.session = hello.session};
    is_trusted_ = is_same_secret(hello.token, token_);
    try {
        if (!is_trusted_) throw TargetError{"the token is wrong"};
        if (hello.protocol != agent_protocol)
            throw TargetError{"rdmascope and rdmascope-agent have different versions"};
        welcome.limits = target_.emplace(hello.device_address, hello.player_address).limits();
    } catch (const Error& error) {
        welcome.failure = error.what();
        send(welcome);
        throw;
    }
    send(welcome);
}

}  // namespace rdmascope::agent
