// Works out whose port a MAC is, and what is at the other end of its cable.
#pragma once

#include <map>
#include <set>

#include "engine/analysis/events/options.hpp"
#include "engine/analysis/flow/flow.hpp"
#include "engine/wire/lldp.hpp"

namespace rdmascope {

/// What is not known is empty.
struct PortPlace {
    std::optional<Address> host;   ///< the port is this host's NIC
    std::optional<Address> faces;  ///< the port is a switch's, and this host is attached to it
    PortLabel label;
};

class PortMap {
public:
    explicit PortMap(const AnalysisOptions& options) : options_{options} {}

    /// For a flow that has had a packet.
    void learn(const Flow& flow);
    void learn(const Lldp& lldp);

    PortPlace place_of(const Mac& mac) const;

private:
    /// The value that all observations agree on.
    template <typename Value>
    class Unanimous {
    public:
        void add(const Value& value) {
            if (!std::exchange(has_any_, true)) value_ = value;
            if (value_ != value) value_.reset();
        }

        bool has_any() const { return has_any_; }
        const std::optional<Value>& value() const { return value_; }

    private:
        std::optional<Value> value_;
        bool has_any_ = false;
    };

    /// The RDMA packets that one MAC sends, or those that it receives.
    struct Packets {
        Unanimous<Address> source;
        Unanimous<Address> destination;
        Unanimous<Mac> other_mac;
        bool are_routed = false;
    };

    struct PortTraffic {
        Packets sent;
        Packets received;
    };

    bool is_router(const PortTraffic& traffic) const;
    PortPlace place_by_traffic(const Mac& mac) const;
    std::optional<Address> host_on_only_link() const;
    PortLabel label_of(const Mac& mac) const;

    const AnalysisOptions& options_;
    std::map<Mac, PortTraffic> traffic_;
    std::map<Mac, Lldp> announcements_;
    std::set<Address> local_hosts_;  ///< whose packets reach the capture point without a router
    Unanimous<Mac> announced_switch_port_;
    Unanimous<Mac> announced_nic_;
};

/// Whether a router has lowered the TTL or hop limit. Hosts start at 64, 128 or 255.
bool is_routed(const Traffic& traffic);

/// Such as "02:00:00:00:00:05 (leaf1 Ethernet8), the switch port that faces 10.0.0.5,".
std::string describe_port(const std::optional<Mac>& mac, const PortPlace& place, const HostNames& names);

}  // namespace rdmascope
