#include "replay/probe/dut/builtin_dut.hpp"

namespace rdmascope::probes {
namespace {

Port port_to_probe(const Probe& probe, const replay::Host& host) {
    Port port = replay::port_for(host, {default_pkey});
    if (std::ranges::find(probe.needs, Feature::gid_hole) == probe.needs.end()) port.gids = GidTable{{{host.address}}};
    return port;
}

}  // namespace

replay::Hosts example_hosts(IpVersion version) {
    const auto address = [&](char host) {
        const std::string network = version == IpVersion::v4 ? "192.0.2." : "2001:db8::";
        return parse_address(network + host).value().gid().value();
    };
    replay::Hosts hosts;
    hosts.ours.address = address('2');
    hosts.peer.address = address('1');
    return hosts;
}

BuiltinDut::BuiltinDut(const Probe& probe, const replay::Hosts& hosts, std::uint32_t seed, replay::Tap tap)
    : hosts_{hosts},
      limits_{.name = "the built-in endpoint",
              .mtu = PathMtu::mtu4096,
              .has_atomics = true,
              .has_windows = true,
              .has_flush = true,
              .has_atomic_write = true,
              .has_gid_hole = true},
      target_{hosts, port_to_probe(probe, hosts.peer), seed},
      tap_{std::move(tap)} {}

void BuiltinDut::cross(Bytes frame) {
    if (tap_) tap_(now_, frame);
    now_ += std::chrono::microseconds{1};
}

void BuiltinDut::send(Bytes frame) {
    cross(frame);
    target_.device().on_frame(now_, frame);
}

std::optional<ByteVector> BuiltinDut::receive() {
    auto frame = target_.device().poll_transmit(now_);
    if (frame) cross(*frame);
    return frame;
}

void BuiltinDut::wait(Time deadline) {
    now_ = std::max(now_, std::min(deadline, target_.device().next_deadline().value_or(Time::max())));
    target_.device().on_timer(now_);
}

}  // namespace rdmascope::probes
