// "Was it lost, and where?" This is the one place that decides. Every other part of rdmascope reads the result.
#pragma once

#include "engine/analysis/events/sink.hpp"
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

/// The style that an episode shows, for when everything that was sent before its NAK has been acknowledged.
std::optional<RecoveryStyle> style_of(const RecoveryEpisode& episode);

std::span<const Term> all_recovery_styles();
std::string_view to_string(RecoveryStyle style);

}  // namespace rdmascope
