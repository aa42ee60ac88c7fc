// The engine's own endpoint, in virtual time.
#pragma once

#include "replay/probe/dut/dut.hpp"
#include "replay/target/builtin/builtin.hpp"

namespace rdmascope::probes {

class BuiltinDut final : public Dut {
public:
    /// Its GID table has holes only for a probe that needs them, so that such a fault shows where it is looked for.
    BuiltinDut(const Probe& probe, const replay::Hosts& hosts, std::uint32_t seed, replay::Tap tap = {});

    const replay::Hosts& hosts() const override { return hosts_; }
    const replay::DeviceLimits& limits() const override { return limits_; }
    replay::Target& target() override { return target_; }

    Time now() const override { return now_; }
    void send(Bytes frame) override;
    std::optional<ByteVector> receive() override;
    void wait(Time deadline) override;

private:
    void cross(Bytes frame);

    replay::Hosts hosts_;
    replay::DeviceLimits limits_;
    replay::BuiltinTarget target_;
    replay::Tap tap_;
    Time now_{};
};

}  // namespace rdmascope::probes
