// A replay as a list of steps. PSNs are relative and QPs and regions symbolic, so a plan suits any target.
// It knows nothing of capture files.
#pragma once

#include "engine/wire/envelope.hpp"
#include "engine/wire/frame.hpp"
#include "replay/plan/body.hpp"
#include "replay/target/commands.hpp"

namespace rdmascope::replay {

struct Channel {
    Service service = Service::rc;
    Qpn our_qp{};  ///< no two connected channels share one

    /// Below these, packets from the peer that no step expects are harmless: resends and other ACKs.
    RelativePsn responses_end = 0;
    RelativePsn requests_end = 0;
};

struct Place {
    RegionId region{};
    std::uint64_t offset = 0;
};

/// We send a packet. Each field that is given here replaces the body's; every other bit goes as it is.
struct Transmit {
    Body body;
    EnvelopeFaults faults;
    std::uint8_t traffic_class = 0;
    bool to_peer_qp = false;
    std::optional<RelativePsn> psn;
    std::optional<Place> memory;
    std::optional<RegionId> invalidates;
};

/// The peer sends a packet. Datagrams have no sequence, so `psn` counts them.
struct Expect {
    Body body;
    RelativePsn psn = 0;
    bool is_optional = false;
    std::uint64_t after_responses = 0;  ///< a resend counts only once we have sent this many on the channel
};

/// A Transmit or a Command waits for every earlier Expect of its channel. An Expect may be met early.
struct Step {
    FrameNumber frame = 0;  ///< what to call the step in a report
    ChannelId channel{};
    std::variant<Transmit, Expect, Command> action;
};

struct Plan {
    /// The hosts as the CM messages name them, and the default on the live link.
    Gid our_address;
    Gid peer_address;

    std::vector<PKey> peer_pkeys{default_pkey};
    std::vector<Channel> channels;
    std::vector<Step> steps;
};

/// A line of a table: who acts, and what they do.
std::string describe(const Step& step);

/// One callable made of several, for std::visit.
template <typename... Cases>
struct Overloaded : Cases... {
    using Cases::operator()...;
};
template <typename... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace rdmascope::replay
