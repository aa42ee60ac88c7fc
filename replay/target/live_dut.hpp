// A real device with its link and its agent, kept for many short runs.
#pragma once

#include "replay/target/agent/remote_target.hpp"
#include "replay/target/lab/guest.hpp"
#include "replay/target/link/macs.hpp"

namespace rdmascope::replay {

struct LivePeer {
    EthernetPort& port;
    RemoteTarget* agent = nullptr;
    Guest* guest = nullptr;
};

/// How to reach a device outside the lab.
struct DevicePlace {
    LinkName link;
    std::string agent;
    std::string token;
    GivenMacs macs;
    Duration patience_for_room = default_patience_for_room;
};

class LiveDut {
public:
    /// Nothing starts before the first begin().
    LiveDut(GuestOptions guest, Notify notify) : place_{std::move(guest)}, notify_{std::move(notify)} {}
    explicit LiveDut(DevicePlace place) : place_{std::move(place)} {}

    /// Gives a fresh session. A guest whose kernel has complained is booted again first.
    LivePeer begin(const Hosts& hosts, Tap tap);

    /// Frees what the run has made. Returns what the kernel had to say about the run or about that.
    std::optional<Trouble> end();

    /// For a run that has thrown. True if it was a guest, which the next run gets afresh.
    bool abandon_guest();

    // These hold from begin() on. The hosts have their real MACs.
    const Hosts& hosts() const { return hosts_; }
    const DeviceLimits& limits() const { return limits_; }
    const std::string& description() const { return description_; }
    bool is_on_interface() const;

private:
    void boot(const GuestOptions& options);
    void connect(const DevicePlace& place, const Hosts& hosts);

    std::variant<GuestOptions, DevicePlace> place_;
    Notify notify_;
    std::optional<Guest> guest_;
    std::unique_ptr<Link> link_;
    std::optional<RemoteTarget> agent_;
    std::optional<EthernetPort> port_;
    Hosts hosts_;
    DeviceLimits limits_;
    std::string description_;
    bool has_fresh_session_ = false;
    bool must_boot_ = true;
};

}  // namespace rdmascope::replay
