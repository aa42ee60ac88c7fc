// The NAKs that one end sends. They are counted and reported even while their requester is not known.
#pragma once

#include "engine/analysis/scoreboard/packets.hpp"

namespace rdmascope {

namespace rules {
extern const Rule fatal_nak;
extern const Rule sequence_nak;
extern const Rule rnr_nak;
extern const Rule nak_repeated;
}  // namespace rules

struct Naks {
    std::uint64_t sequence = 0;
    std::uint64_t not_ready = 0;
    std::uint64_t fatal = 0;
    std::uint64_t not_ready_without_receive = 0;  ///< of those RNR NAKs, for requests that take no receive
    std::uint32_t not_ready_in_a_row = 0;         ///< for the latest PSN that got one
    std::uint32_t max_earlier_in_a_row = 0;
    std::uint64_t shortages = 0;  ///< the PSNs that got RNR NAKs
    FrameNumber first_not_ready = 0;
    FrameNumber first_fatal = 0;
    FrameNumber first_sequence = 0;
    Psn first_asked_for;  ///< by that sequence NAK
    std::optional<Psn> not_ready_at;
    Syndrome fatal_syndrome{};
    Syndrome not_ready_syndrome{};

    /// Returns the finding for the NAK, if it gets one. `request` is the packet that it names, or null.
    std::optional<Finding> add(const Response& nak, const Request* request);

    bool follows_rnr_nak(const Response& nak) const {
        return nak.answer() == Answer::sequence_nak && not_ready_at == nak.wire_psn;
    }

    std::uint64_t total() const { return sequence + not_ready + fatal; }
};

}  // namespace rdmascope
