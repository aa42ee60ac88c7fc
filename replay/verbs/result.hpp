// How a replay went.
#pragma once

#include <functional>

#include "engine/base/term.hpp"
#include "engine/scratch/record_file.hpp"
#include "engine/wire/frame.hpp"
#include "replay/verbs/commands.hpp"

namespace rdmascope::replay {

enum class Outcome : std::uint8_t { matched, diverged, stalled };

inline constexpr auto outcomes = std::to_array<Term>({
    {"matched", "The endpoint behaved as in the trace",
     "The endpoint's packets agree with the trace. Details such as ACK coalescing, credits and timing may differ."},
    {"diverged", "The endpoint behaved differently",
     "A packet from the endpoint differs from the trace, or the endpoint sent a packet where the trace has none."},
    {"stalled", "The endpoint did not respond",
     "A packet that the trace expects from the endpoint did not come in time."},
});

// What a report says in place of an outcome.
inline constexpr Term unchecked{"unchecked", "The responses were not checked",
                                "With --raw, the packets are sent without waiting for responses or checking them."};
inline constexpr Term unfinished{
    "unfinished", "The replay has no result for this client",
    "Some of its steps were not played, or the target stopped waiting for it while the replay waited for another "
    "client. Play it alone with --as, or give a shorter --timeout."};

inline std::string_view to_string(Outcome outcome) {
    return outcomes.at(raw(outcome)).id;
}

struct Divergence {
    FrameNumber frame = 0;
    std::string expected;
    std::string got;
    std::optional<ChannelId> channel;
    bool is_about_a_gap = false;  ///< a packet did not come, or a sequence NAK came that the trace does not have
    std::optional<ClientId> client;
};

/// A replay ends when it has this many divergences.
inline constexpr std::size_t max_divergences = 100'000;

/// Its ID is the frame that started its message.
struct ChannelCompletion {
    ChannelId channel{};
    Completion completion;
};

/// A packet of ours that the built-in endpoint did not act on.
struct Refusal {
    FrameNumber frame = 0;
    Disposition why = Disposition::accepted;
    ClientId client{};
};

struct NumberedEvent {
    FrameNumber frame = 0;  ///< the latest that its channel had got to
    Event event;
};

struct SideChannelResult {
    bool was_skipped = false;  ///< the peer did not open it, so the recorded values were used
    bool has_failed = false;
    std::optional<std::uint16_t> unknown_port;  ///< the peer tried to connect to it, and the plan does not have it
};

/// One client's share of a result.
struct ClientResult {
    std::optional<Outcome> failure;
    bool was_held_up = false;  ///< the target gave it up while the replay was waiting for another client
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
};

struct Result {
    Outcome outcome = Outcome::matched;
    std::uint32_t rounds = 1;
    std::uint64_t sent = 0;
    std::uint64_t repeated = 0;  ///< of those: beyond the trace, because the live peer asked for them
    std::uint64_t received = 0;
    std::vector<Divergence> divergences;  ///< a stall is one, which got nothing
    RecordFile<ChannelCompletion> completions;
    std::vector<NumberedEvent> events;
    RecordFile<Refusal> refusals;
    bool has_met_a_step = false;  ///< the peer has sent an RDMA packet of the plan
    SideChannelResult side_channel;
    std::vector<ClientResult> clients;  ///< by ClientId
    bool was_cut_short = false;         ///< the steps after a failure were not played, whichever client they were for

    /// Nothing if the client has not failed, and its steps were not all played.
    std::optional<Outcome> outcome_of(ClientId id) const {
        const ClientResult& client = clients.at(raw(id));
        return client.failure || client.was_held_up || was_cut_short ? client.failure : Outcome::matched;
    }

    /// A divergence weighs more than a stall.
    void add(Divergence divergence, Outcome kind) {
        if (outcome != Outcome::diverged) outcome = kind;
        if (divergence.client) {
            auto& failure = clients.at(raw(*divergence.client)).failure;
            if (failure != Outcome::diverged) failure = kind;
        }
        divergences.push_back(std::move(divergence));
    }

    /// The counts add up. All else is the later round's.
    void follow(const Result& earlier) {
        rounds += earlier.rounds;
        sent += earlier.sent;
        repeated += earlier.repeated;
        received += earlier.received;
        for (std::size_t id = 0; id < earlier.clients.size(); ++id) {
            clients.at(id).sent += earlier.clients[id].sent;
            clients.at(id).received += earlier.clients[id].received;
        }
    }
};

/// Sees each frame that crosses the link, either way.
using Tap = std::function<void(Time, Bytes)>;

}  // namespace rdmascope::replay
