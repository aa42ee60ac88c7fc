// "Was it lost, and where?" This is the one place that decides. Every other part of rdmascope reads the result.
#pragma once

#include "engine/analysis/events/reporter.hpp"
#include "engine/analysis/recovery/episode.hpp"

namespace rdmascope {

/// The cause that the evidence shows when an episode begins.
Cause first_cause(const LossEvidence& evidence);

/// The episode's cause, now that one more response has acknowledged its PSN and is counted among its ACKs.
Cause cause_after_ack(const RecoveryEpisode& episode, Duration round_trip);

/// Whether the packet that seemed to begin the episode's retry was the overtaken first transmission, given that its
/// PSN now passes again, this long after it.
bool was_first_transmission(const RecoveryEpisode& episode, Duration since);

/// The earlier episode whose loss also explains the new one, if there is one.
const RecoveryEpisode* same_loss(const RecoveryEpisode& added, std::span<const RecoveryEpisode> earlier);

/// What an episode that has its final cause says about the packets that passed the capture point.
void report_fates(const RecoveryEpisode& episode, FlowId requester, Sink& sink);

/// What the receiver did with a packet that has a wrong checksum. `none` if the reaction does not show that.
Evidence fate_of_damaged(Reaction reaction, IcrcCause damage);

/// What a whole capture shows of one of its packets.
struct PacketHistory {
    const OpcodeInfo& opcode;
    Fate fate = Fate::unknown;
    bool is_answered = false;
    bool is_retransmission = false;
    bool is_nak = false;
    bool is_mad_response = false;

    bool was_sent_twice() const { return is_retransmission || fate != Fate::unknown; }
};

/// For the response to a MAD that was retransmitted all the same.
Fate fate_of_response_to_repeated_mad(const PacketHistory& response);

/// For a packet that the upstream capture holds, and the downstream capture lacks. `is_paired` says that the upstream
/// capture holds both directions of its QP, and `has_siblings` that it holds the same packet more than once.
bool was_lost_between_taps(const PacketHistory& it, bool is_paired, bool has_siblings);

/// Whether this very transmission reached its receiver, for certain.
bool has_arrived(const PacketHistory& it);

}  // namespace rdmascope
