// Carries Ethernet frames to and from a live peer.
#pragma once

#include <memory>

#include "engine/base/descriptor.hpp"
#include "replay/target/link/vlan.hpp"

namespace rdmascope::replay {

/// No call waits.
class Link {
public:
    enum class Sending : std::uint8_t { sent, full, nobody_there };

    explicit Link(const VlanChoice& vlan = {}) : vlan_{vlan} {}
    virtual ~Link() = default;

    /// Of the ports on this link. The link itself carries every frame as it is.
    const VlanChoice& vlan() const { return vlan_; }

    /// From now on, it need let in only the frames that may concern these hosts and multicast groups.
    virtual void listen_for(std::span<const Gid> /*addresses*/) {}

    virtual Sending send(Bytes frame) = 0;

    /// Sends the first of them, as far as they go without trouble, and returns how many. send() tells about the next.
    virtual std::size_t send_some(std::span<const Bytes> /*frames*/) { return 0; }

    /// The bytes last until the next call.
    virtual std::optional<Bytes> receive() = 0;

    virtual int descriptor() const = 0;

    /// An interface has one, which we must use.
    virtual std::optional<Mac> own_mac() const { return std::nullopt; }

    /// The size of the largest frame that it takes, if there is one. A VLAN tag does not count.
    virtual std::optional<std::size_t> frame_limit() const { return std::nullopt; }

private:
    VlanChoice vlan_;
};

/// `socket:LOCAL,REMOTE` or `iface:NAME`.
struct LinkName {
    std::string interface;
    std::string local;
    std::string remote;

    bool is_interface() const { return !interface.empty(); }
};

/// Nothing if the text starts with neither. Throws if the rest is wrong.
std::optional<LinkName> parse_link_name(std::string_view text);

/// At first it listens for `address`.
std::unique_ptr<Link> open_link(const LinkName& name, const Gid& address, const VlanChoice& vlan);

std::unique_ptr<Link> open_interface(const std::string& name, const Gid& address, const VlanChoice& vlan);

/// Over a datagram socket that is connected.
std::unique_ptr<Link> link_over(Descriptor socket);

}  // namespace rdmascope::replay
