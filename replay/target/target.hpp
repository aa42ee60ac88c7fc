// The verbs side of a replay.
#pragma once

#include "replay/target/commands.hpp"

namespace rdmascope::replay {

struct Host {
    Gid address;
    Mac mac{};
};

/// The two ends of the live link. The MACs are locally administered.
struct Hosts {
    Host ours{.mac = {0x02, 0, 0, 0, 0, 0x02}};
    Host peer{.mac = {0x02, 0, 0, 0, 0, 0x01}};
};

/// Neither call waits: a report may come any time after its command.
class Target {
public:
    virtual ~Target() = default;

    virtual void submit(const Command& command) = 0;
    virtual std::optional<Report> poll() = 0;
};

}  // namespace rdmascope::replay
