// The one way to get from a TargetSpec to a target.
#pragma once

#include "replay/target/agent/remote_target.hpp"
#include "replay/target/lab/guest.hpp"
#include "replay/target/spec.hpp"

namespace rdmascope::replay {

class LiveTarget;

/// A target that can be used for many runs, one after the other. A run is one replay or one probe.
class OpenTarget {
public:
    explicit OpenTarget(TargetSpec spec) : spec_{std::move(spec)} {}
    virtual ~OpenTarget() = default;

    const TargetSpec& spec() const { return spec_; }

    /// Null for a target inside this process. Each run makes its own endpoint then, and runs it in virtual time.
    virtual LiveTarget* live() { return nullptr; }

    /// Such as "Linux 6.12.9-amd64 under KVM" or "mlx5_0". It is only known once a run has begun.
    virtual std::string device_name() const { return spec_.description(); }

    /// The start of device_name() that is the same on every machine, such as "Linux 6.12.9-amd64".
    virtual std::string stack_name() const { return device_name(); }

    /// Also says where the device is, or which program runs on it.
    virtual std::string description() const { return device_name(); }

    /// Frees what the run has created. Returns what the target's kernel has reported during the run or since.
    virtual std::optional<Trouble> end_run() { return std::nullopt; }

private:
    TargetSpec spec_;
};

/// What one run uses of a live target. It is valid until the next run begins.
struct LivePeer {
    EthernetPort& port;
    Hosts hosts;  ///< with their real MAC addresses
    RemoteTarget* agent = nullptr;
    Guest* guest = nullptr;
    DeviceLimits limits;  ///< only an agent reports them
    bool is_on_interface = false;
    bool knows_peer_mac = true;
};

/// Throws if the device cannot do what a run needs.
using DeviceCheck = std::function<void(const DeviceLimits&)>;

/// A target at the other end of a link, which runs on its own clock.
class LiveTarget : public OpenTarget {
public:
    using OpenTarget::OpenTarget;

    LiveTarget* live() final { return this; }

    /// Opens the link, or boots the guest, unless that has been done. It sends nothing.
    virtual Link& link_for(const Gid& ours) = 0;

    /// Starts a new session with the agent, if there is one, and finds the peer's MAC address. `check` may be empty. It
    /// is called before any frame is sent.
    virtual LivePeer begin_run(const Hosts& hosts, Tap tap, const DeviceCheck& check) = 0;

    /// For a run that has failed. Returns true if the next run gets a new device.
    virtual bool discard_device() { return false; }
};

/// What a command needs of a target that is made for it. Other targets ignore this.
struct GuestNeeds {
    std::vector<Gid> addresses;
    std::uint32_t link_mtu = 1500;
    std::uint64_t memory = 0;  ///< in bytes, on top of what Linux needs
    bool uses_verbs = true;
    bool awaits_listener = false;  ///< we send the first CM request, so a program must listen first
    bool has_gid_hole = false;     ///< an empty entry in the GID table comes before the addresses
};

/// Nothing is started until it is needed. `notify` is told about work that takes long, such as a download.
std::unique_ptr<OpenTarget> open_target(const TargetSpec& spec, const GuestNeeds& needs = {},
                                        const Notify& notify = {});

}  // namespace rdmascope::replay
