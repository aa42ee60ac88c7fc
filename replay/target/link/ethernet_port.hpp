// Our hosts on a link. The port answers ARP and neighbour solicitations, adds and removes VLAN tags, and shows a tap
// all that crosses, as it is on the link.
#pragma once

#include <deque>
#include <unordered_set>

#include "replay/target/link/link.hpp"
#include "replay/target/link/pair_filter.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

/// How long a frame waits for room on the link, unless a longer --timeout is given.
inline constexpr Duration default_patience_for_room = std::chrono::seconds{5};

/// How long the peer has to answer ARP or a neighbour solicitation, unless the user says otherwise.
inline constexpr Duration default_patience_for_mac = std::chrono::milliseconds{1600};

class EthernetPort {
public:
    /// With a `peer`, it ignores every other host. A frame waits for room on the link for `patience`.
    EthernetPort(Link& link, const Host& ours, std::optional<Gid> peer, Tap tap,
                 Duration patience = default_patience_for_room);

    /// Stands for all the clients, and takes what the peer sends to the groups. It forgets the peer's MAC address.
    void set_hosts(const Hosts& hosts);

    /// Also talks to the peer between these addresses, which are of the other IP version.
    void add_second_pair(const Gid& ours, const Gid& peer);

    void join(std::span<const Gid> groups);

    /// For a server: unless the link has a VLAN, each host is answered on the VLAN that it has sent on.
    void follow_vlans() { vlans_.follow_senders(); }

    /// Asks for the peer's MAC address a few times. Other frames wait for receive(). Throws if the link stays full.
    std::optional<Mac> find_peer(Duration patience = default_patience_for_mac);

    /// Lets the other clients ask too, which tells the peer their MAC addresses.
    void introduce(std::span<const Host> clients);

    /// Waits for room, and keeps reading meanwhile: the peer may be waiting likewise.
    [[nodiscard]] Link::Sending offer(Bytes untagged);

    /// Likewise, but it throws, saying why, if the frame cannot be sent.
    void send(Bytes frame);

    /// Likewise, in fewer system calls.
    void send_all(std::span<const Bytes> frames);

    std::optional<ByteVector> receive();

    /// Whether receive() has work to do although the descriptor is not readable.
    bool has_backlog() const { return !inbox_.empty() || !answers_.empty(); }
    bool has_heard_own_mac() const { return has_heard_own_mac_; }

    /// The VLAN of the latest frame that would have been taken, had it not been on another VLAN than ours.
    std::optional<VlanTags::Ids> other_vlan() const { return other_vlan_; }

    bool is_tapped() const { return tap_ != nullptr; }
    int descriptor() const { return link_.descriptor(); }

private:
    /// One of our addresses.
    struct Station {
        Mac mac{};
        std::optional<PairFilter> filter;
    };

    struct Received {
        ByteVector untagged;
        VlanTags tags;
    };

    [[noreturn]] void fail_as_stalled() const;
    void add_station(const Host& host, const std::optional<Gid>& peer);
    void listen();
    void read_link();
    void on_frame(Bytes frame);
    bool is_for_us(Bytes untagged);
    void on_neighbour_message(const NeighbourMessage& message, Bytes frame, Bytes untagged, const VlanTags& tags);
    void send_soon(ByteVector frame);
    Link::Sending try_send(Bytes frame);

    Link& link_;
    Host ours_;
    std::optional<Gid> peer_;
    ByGid<Station> stations_;
    std::unordered_set<Gid, AddressHash> groups_;
    VlanMembership vlans_;
    Tap tap_;
    Duration patience_;
    bool has_heard_own_mac_ = false;
    std::optional<VlanTags::Ids> other_vlan_;
    std::deque<Received> inbox_;
    std::deque<ByteVector> answers_;  ///< that found the link full
};

}  // namespace rdmascope::replay
