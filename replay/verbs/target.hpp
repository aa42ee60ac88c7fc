// The verbs side of a replay.
#pragma once

#include "replay/verbs/commands.hpp"

namespace rdmascope::replay {

struct DeviceLimits {
    std::string name;
    PathMtu mtu = PathMtu::mtu1024;
    std::uint64_t qps = 0;
    std::uint64_t memory = 0;  ///< that can be registered, in bytes
    bool has_atomics = false;
    bool has_windows = false;
    bool has_flush = false;
    bool has_atomic_write = false;
    bool has_gid_hole = false;      ///< an empty entry lies before its address
    bool has_remote_hosts = false;  ///< it can talk to several clients at once
    bool has_multicast = false;
};

/// Neither call waits: a report may come any time after its command.
class Target {
public:
    virtual ~Target() = default;

    virtual void submit(const Command& command) = 0;
    virtual std::optional<Report> poll() = 0;

    /// That channel will soon be busy. A target in this process may bring its state into the cache.
    virtual void prefetch_channel(ChannelId /*channel*/) const {}
};

}  // namespace rdmascope::replay
