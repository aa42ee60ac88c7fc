// One loss, or what the two ends took for one, from its first sign until the requester has moved on.
//
//     NAK ----> awaiting_retry --(retransmission)--> retried --(ACK for a newer request)--> closed
//     timer or implied NAK --------------------------^
#pragma once

#include "engine/analysis/scoreboard/packets.hpp"

namespace rdmascope {

/// How a requester repairs a loss.
enum class RecoveryStyle : std::uint8_t { go_back_n, selective_repeat };

/// What made the requester retransmit, or asks it to.
enum class Trigger : std::uint8_t {
    sequence_nak,
    rnr_nak,
    implied_nak,  ///< a later response showed the requester that the response to a READ or atomic was missing
    timer,        ///< or a NAK that the capture lacks
};

/// What the capture point saw of the transmission that seems to have failed.
enum class RequestSeen : std::uint8_t {
    not_captured,  ///< the capture holds no request of this QP
    missing,       ///< later PSNs passed without it
    tail_missing,  ///< it passed, but the end of its message did not, and only that asks for an ACK
    in_doubt,      ///< it passed, but a later retransmission of it may be missing
    overtaken,     ///< it passed after a higher PSN
    faulty,        ///< it passed with a wrong checksum, or malformed
    passed,
};

/// What the capture point saw of the response to it.
enum class ResponseSeen : std::uint8_t {
    not_captured,  ///< the capture holds nothing from the responder
    none,
    skipped,    ///< the responses to later PSNs passed without it
    in_doubt,   ///< an earlier response is missing, so the retry may have begun with a packet that the capture lacks
    overtaken,  ///< it passed after a later response, which the requester may have taken as an implied NAK
    passed,
};

/// What the scoreboard held about a PSN when a NAK asked for it, or when it was retransmitted without one.
struct LossEvidence {
    Trigger trigger{};
    RelativePsn psn = 0;
    RequestSeen request = RequestSeen::passed;
    ResponseSeen response = ResponseSeen::none;

    Moment sent;                   ///< when that transmission passed, or the nearest time that the capture shows
    FrameNumber transmission = 0;  ///< its frame, if the capture holds it and it is remembered
    RelativePsn highest_request = 0;
    Duration round_trip{};  ///< the shortest so far, from the capture point to the responder and back
    bool is_acknowledged = false;
    bool is_rd_atomic = false;
    bool follows_rd_atomic = false;  ///< so the retry may have begun with that, and lost it before the capture point
    bool overtook_another = false;   ///< an earlier PSN is known to have arrived late

    bool is_nak() const { return trigger == Trigger::sequence_nak || trigger == Trigger::rnr_nak; }
};

struct RecoveryEpisode : LossEvidence {
    enum class State : std::uint8_t { awaiting_retry, retried };

    /// The packets that were retransmitted since its retry began.
    struct Retransmitted {
        std::uint32_t packets = 0;
        std::uint32_t retries = 0;         ///< more than 1 if the requester has gone back again
        std::uint32_t in_first_retry = 0;  ///< and before any further NAK
        RelativePsn latest = 0;
        RelativePsn highest = INT64_MIN;
    };

    /// The ACKs since then that cover its PSN.
    struct Acks {
        std::uint32_t count = 0;
        RelativePsn first = 0;
        RelativePsn latest = 0;
        std::uint32_t like_latest = 0;  ///< in a row
    };

    State state = State::awaiting_retry;
    Cause cause = Cause::unknown;
    std::uint8_t losses = 1;  ///< 0 if it is an effect of a loss that another episode counts
    Syndrome syndrome{};      ///< of its NAK
    std::uint32_t naks = 0;   ///< for its PSN
    Moment at;                ///< the NAK, or else the retransmission
    Moment retry;
    RelativePsn end = 0;   ///< of the PSNs that had been sent by then
    Duration wait{};       ///< for the retry
    Duration time_lost{};  ///< the part of that in which the other direction was not waiting too

    /// How often its PSN has been retransmitted, by any retry. An ACK may be for one of those.
    std::uint32_t psn_retransmissions = 0;
    Retransmitted retransmitted;
    std::optional<Acks> acks;  ///< nothing if they cannot be told from those that another retry draws
};

}  // namespace rdmascope
