// One connection from a replay. Nothing is done for it until it has shown the token.
#pragma once

#include "agent/verbs_target.hpp"
#include "replay/target/agent/message_stream.hpp"

namespace rdmascope::agent {

class Session {
public:
    Session(Descriptor connection, std::string_view token) : stream_{std::move(connection)}, token_{token} {}

    /// Returns when the other end has gone. Throws if it is refused, or breaks the protocol.
    void serve();

private:
    void greet(const replay::Hello& hello);
    void send(const replay::FromAgent& message) { stream_.send(encode(message)); }

    replay::MessageStream stream_;
    std::string_view token_;
    bool is_trusted_ = false;
    std::optional<VerbsTarget> target_;
};

}  // namespace rdmascope::agent
