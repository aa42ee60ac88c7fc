// Faults of the path that ICMP, ARP or the frames' own addressing show.
#pragma once

#include "engine/analysis/root_cause/one_way.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind ttl_expired;
extern const RootCauseKind firewall;
extern const RootCauseKind network_mtu;
extern const RootCauseKind wrong_mac;
extern const RootCauseKind vlan_mismatch;
extern const RootCauseKind roce_version;
extern const RootCauseKind wrong_gid;
}  // namespace root_causes

RootCause root_cause_in(const IcmpReport& report, std::optional<PathMtu> path_mtu = {});

/// What an ICMP error says about these packets.
std::optional<RootCause> find_icmp_cause(const OneWay& it, const ConnectionSummary& summary);

/// A wrong MAC, VLAN, RoCE version or GID. `has_arrived` says that the first of these packets did arrive.
std::optional<RootCause> find_addressing_cause(const OneWay& it, bool has_arrived);

/// For a network that drops packets with this much payload.
std::string advise_on_mtu(std::uint32_t payload, std::optional<PathMtu> path_mtu);

}  // namespace rdmascope
