// Keeps apart the traffic of virtual networks that use the same addresses and QPNs.
#pragma once

#include "engine/wire/unwrap.hpp"

namespace rdmascope {

/// A capture may show a packet with and without its tag or tunnel, so only two different values tell tenants apart.
constexpr bool are_different_tenants(const Segment& one, const Segment& other) {
    const auto differ = [](auto first, auto second) { return first != 0 && second != 0 && first != second; };
    return differ(one.vlan, other.vlan) || differ(one.outer_vlan, other.outer_vlan) ||
           differ(one.tunnel_id, other.tunnel_id);
}

/// The segments in which a flow is seen. There are two if the capture shows it on both sides of a router or tunnel.
class Tenant {
public:
    Tenant() = default;
    explicit Tenant(const Segment& segment) : first_{segment}, latest_{segment} {}

    void add(const Segment& segment) {
        if (segment != first_ && !segment.empty()) latest_ = segment;
    }

    bool has(const Segment& segment) const { return segment == first_ || segment == latest_; }
    bool admits(const Segment& segment) const {
        return has(segment) || (!are_different_tenants(first_, segment) && !are_different_tenants(latest_, segment));
    }
    const Segment& segment() const { return first_.empty() ? latest_ : first_; }

private:
    Segment first_;
    Segment latest_;
};

}  // namespace rdmascope
