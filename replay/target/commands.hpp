// What a target is told and what it reports. These are plain values that name QPs and regions as the plan
// does, so they can cross a socket unchanged.
#pragma once

#include <string>
#include <variant>

#include "engine/management/connection_manager.hpp"

namespace rdmascope::replay {

/// One QP of the target, and what we play against it.
enum class ChannelId : std::uint32_t {};
enum class RegionId : std::uint32_t {};

struct CreateQp {
    ChannelId channel{};
    QpConfig config;
};

/// Connects a QP without CM. The target chooses the PSNs of both directions.
struct ConnectQp {
    ChannelId channel{};
    Qpn remote_qp{};
    PathMtu mtu = PathMtu::mtu1024;
};

struct Listen {
    ServiceId service{};
    bool enabled = true;
    ListenOptions options;
};

/// On a UD channel this asks by SIDR.
struct Connect {
    ChannelId channel{};
    ServiceId service{};
    ConnectOptions options;
};

/// What the application will do when a REQ from that QP reaches it, or on a UD channel the service's next SIDR_REQ.
struct AnswerRequest {
    ChannelId channel{};
    ServiceId service{};
    Qpn remote_qp{};
    ConnectOptions options;
    std::optional<RejectReason> reject;
};

struct Disconnect {
    ChannelId channel{};
};

struct RegisterRegion {
    RegionId region{};
    std::uint64_t length = 0;
    Access access = Access::none;
    std::uint32_t page_offset = 0;            ///< keeps the alignment that the trace had
    std::optional<ChannelId> invalidated_on;  ///< a SEND there takes the key away, so a device needs a window
};

struct ReadMemory {
    RegionId region{};
    std::uint64_t offset = 0;
    std::uint64_t length = 0;
};

struct WriteMemory {
    RegionId region{};
    std::uint64_t offset = 0;
    ByteVector data;
};

struct PostReceive {
    ChannelId channel{};
    std::uint64_t id = 0;
    std::uint64_t length = 0;
};

/// The target finds a buffer of `request.local.length` bytes, and the route.
struct PostSend {
    ChannelId channel{};
    SendRequest request;
    ByteVector data;  ///< zeros follow it
};

/// A whole request. The target may change the upper half of its TID.
struct SendMad {
    ChannelId channel{};
    ByteVector mad;
};

/// What the application will do when a request with that class and TID reaches it.
struct AnswerMad {
    ChannelId channel{};
    ByteVector request;   ///< its first packet
    ByteVector response;  ///< whole; empty for none
};

using Command = std::variant<CreateQp, ConnectQp, Listen, Connect, AnswerRequest, Disconnect, RegisterRegion,
                             WriteMemory, ReadMemory, PostReceive, PostSend, SendMad, AnswerMad>;

/// Each command has one, in order. It holds what the target chose.
struct Done {
    std::string failure;  ///< empty if it worked
    Qpn qpn{};
    Psn send_psn;
    Psn receive_psn;
    std::optional<PKey> pkey;  ///< that the QP has, if its port lacks the one that was asked for
    MemoryRange region;
    ByteVector data;
};

struct Completed {
    ChannelId channel{};
    Completion completion;
};

/// Of CM, of a QP or of a MAD transaction.
struct Event {
    ChannelId channel{};
    std::string text;
};

using Report = std::variant<Done, Completed, Event>;

}  // namespace rdmascope::replay
