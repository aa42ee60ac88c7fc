// Rules about how a message is cut into packets.
#pragma once

#include <vector>

#include "engine/analysis/events/finding.hpp"

namespace rdmascope::rules {

extern const Rule payload_size;
extern const Rule opcode_sequence;
extern const Rule write_length;

/// The path MTU of one sender: stated by the user or by CM, or else inferred from its packets.
class PayloadSizeCheck {
public:
    /// `frame` is the CM message that states it, or 0 if the user does.
    void state(PathMtu mtu, FrameNumber frame);
    void forget_inference();
    void check(const Observed& on, std::vector<Finding>& out);

    /// The receiver has taken every request through `psn`, so their sizes suit its path MTU.
    void acknowledged(Psn psn);

    std::optional<PathMtu> mtu() const { return mtu_; }
    bool is_stated() const { return stated_; }

private:
    /// The packet that says most about the path MTU: a First or Middle, or else the largest.
    struct Witness {
        FrameNumber frame = 0;
        Time time{};
        Psn psn;
        Opcode opcode{};
        bool confirmed = false;
        std::uint32_t payload_at = 0;
        std::uint32_t length = 0;
    };

    void infer(const Observed& on, std::vector<Finding>& out);
    void adopt(const Observed& on);
    Finding blame_witness(const Observed& on) const;

    std::optional<PathMtu> mtu_;
    bool stated_ = false;
    Witness witness_;
};

/// Follows the messages of one PSN sequence. It judges only what it has seen without a gap.
class MessageCheck {
public:
    /// The next packet must start a message.
    void expect_start();

    /// `follows` says that no packet of the sequence lies between the last one checked and this.
    void check(const Observed& on, bool follows, std::vector<Finding>& out);

    bool is_within_message() const { return open_.has_value(); }

private:
    void count_write(const Observed& on, std::vector<Finding>& out);

    bool known_ = false;
    std::optional<Operation> open_;
    std::optional<std::uint32_t> announced_;
    std::uint64_t carried_ = 0;
    FrameNumber first_frame_ = 0;
    FrameNumber last_frame_ = 0;
};

}  // namespace rdmascope::rules
