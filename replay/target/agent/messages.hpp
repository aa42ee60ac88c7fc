// What a replay and an agent say to each other.
#pragma once

#include "replay/verbs/target.hpp"

namespace rdmascope::replay {

/// Both ends must have the same.
inline constexpr std::uint32_t agent_protocol = 3;

/// Begins a session, and ends any before it.
struct Hello {
    std::uint32_t protocol = agent_protocol;
    std::string token;
    std::uint32_t session = 0;
    Gid device_address;
    Gid player_address;
};

struct Welcome {
    std::uint32_t session = 0;
    std::string failure;  ///< empty if the session has begun
    DeviceLimits limits;
};

using ToAgent = std::variant<Hello, Command>;
using FromAgent = std::variant<Welcome, Report>;

ByteVector encode(const ToAgent& message);
ByteVector encode(const FromAgent& message);

/// These throw for bytes that are no such message.
ToAgent decode_to_agent(Bytes bytes);
FromAgent decode_from_agent(Bytes bytes);

}  // namespace rdmascope::replay
