// What the frames without RDMA say about the hosts and the paths between them: ICMP errors, ARP and neighbour
// discovery, and any other IP traffic.
#pragma once

#include <map>
#include <vector>

#include "engine/analysis/packet/frame_route.hpp"
#include "engine/wire/icmp.hpp"
#include "engine/wire/neighbour.hpp"

namespace rdmascope {

/// The ICMP errors of one kind about the packets to one QP.
struct IcmpReport {
    IcmpError error;
    Moment first;
    Time last{};
    std::uint64_t count = 0;
};

/// An ARP or neighbour discovery message says that an address has this MAC.
struct MacClaim {
    Mac mac{};
    FrameNumber frame = 0;
};

/// What one host has sent to another, apart from RDMA.
struct HostTraffic {
    std::optional<FrameRoute> route;  ///< of its latest TCP or UDP packet
    Moment answer;                    ///< its latest frame that shows that it has heard the other
    Moment tcp_close;                 ///< its latest FIN or RST
    Moment first_question;            ///< for the other's MAC, since the last answer
    std::uint32_t questions = 0;
    std::uint32_t tcp_ack = 0;
};

class OtherFrames {
public:
    /// A source and a destination.
    using Hosts = std::pair<Gid, Gid>;

    void add(const Innermost& innermost, const Moment& at);

    /// For a CM message that answers another, and so shows the same as an ARP reply.
    void add_answer(const Observed& on);

    const std::map<Hosts, std::vector<IcmpReport>>& icmp_reports() const { return icmp_reports_; }
    const HostTraffic& traffic(const Address& from, const Address& to) const;

    /// The first MAC that was claimed for the address, and the latest other one.
    std::span<const MacClaim> claims_for(const Address& address) const;

private:
    void add_icmp_error(const IcmpError& error, const Moment& at);
    void add_neighbour_message(const NeighbourMessage& message, const Moment& at);
    void add_ip_packet(const Innermost& innermost, const Layout& ip, const Moment& at);

    std::map<Hosts, std::vector<IcmpReport>> icmp_reports_;
    std::map<Hosts, HostTraffic> traffic_;
    std::map<Gid, std::vector<MacClaim>> claims_;
};

}  // namespace rdmascope
