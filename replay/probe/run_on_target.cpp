#include "replay/probe/run_on_target.hpp"

#include "engine/base/errors.hpp"
#include "engine/wire/network_headers.hpp"
#include "replay/probe/dut/builtin_dut.hpp"

namespace rdmascope::probes {
namespace {

using namespace replay;

class LiveDut final : public Dut {
public:
    explicit LiveDut(const LivePeer& peer) : peer_{peer} {}

    const Hosts& hosts() const override { return peer_.hosts; }
    const DeviceLimits& limits() const override { return peer_.limits; }
    Target& target() override { return *peer_.agent; }
    Time now() const override { return clock_now(); }
    std::optional<ByteVector> receive() override { return peer_.port.receive(); }

    void send(Bytes frame) override {
        if (peer_.is_on_interface && !is_between_the_hosts(frame))
            throw NotApplicable{"on an interface, nothing is sent from or to a third address"};
        peer_.port.send(frame);
    }

    void wait(Time deadline) override {
        WaitList list{readable(peer_.port.descriptor()), peer_.agent->waits_for()};
        if (peer_.guest != nullptr) peer_.guest->add_to(list);
        wait_for(std::move(list), peer_.port.has_backlog() ? now() : deadline);
        if (peer_.guest == nullptr) return;
        peer_.guest->tend();
        if (const auto& trouble = peer_.guest->trouble(); trouble && trouble->is_fatal)
            throw TargetError{trouble->headline};
    }

private:
    bool is_between_the_hosts(Bytes frame) const {
        const auto ethernet = View<Ethernet>::at(frame);
        return ethernet && std::ranges::equal((*ethernet)[Ethernet::source], hosts().ours.mac) &&
               std::ranges::equal((*ethernet)[Ethernet::destination], hosts().peer.mac) &&
               ip_addresses_in(frame) == std::pair{hosts().ours.address, hosts().peer.address};
    }

    const LivePeer& peer_;
};

LivePeer begin_on(LiveTarget& target, const Hosts& hosts, const Tap& tap) {
    try {
        return target.begin_run(hosts, tap, {});
    } catch (const Error& error) {
        throw Untestable{error.what()};
    }
}

}  // namespace

TargetResult run_on(OpenTarget& target, const Probe& probe, const Hosts& hosts, const Tap& tap,
                    const RunOptions& options) {
    if (target.live() == nullptr) {
        BuiltinDut dut{probe, hosts, options.serial, tap};
        return {run_probe(probe, dut, options)};
    }
    const LivePeer peer = begin_on(*target.live(), hosts, tap);
    LiveDut dut{peer};
    TargetResult live;
    try {
        live.result = run_probe(probe, dut, options);
    } catch (const SystemError& error) {
        if (!target.live()->discard_device()) throw;
        live.result = {Outcome::fail, probe.line, "a target that keeps working", error.what()};
    }
    live.trouble = target.end_run();
    if (live.trouble)
        live.result = {Outcome::fail, probe.line, "a kernel that does not complain",
                       steady_headline(live.trouble->headline)};
    return live;
}

}  // namespace rdmascope::probes
