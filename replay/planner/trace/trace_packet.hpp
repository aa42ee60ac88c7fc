// A packet of a trace, with what the index says about it.
#pragma once

#include "engine/base/lazy_box.hpp"
#include "engine/index/packet_record.hpp"
#include "replay/plan/body.hpp"
#include "replay/verbs/hosts.hpp"

namespace rdmascope::replay {

struct TracePacket {
    FrameNumber frame = 0;
    Time time{};
    bool is_ours = false;
    Party party;
    Body body;                       ///< at its full length, with zeros for the bytes that the capture cut off
    std::uint32_t cut_off = 0;       ///< the number of those bytes
    LazyBox<EnvelopeFaults> faults;  ///< only those that the receiver saw too, and no damage by the capture path
    std::uint8_t traffic_class = 0;
    std::uint16_t source_port = 0;  ///< 0 without UDP

    // These come from the analysis.
    std::optional<ConnectionId> connection;
    RelativePsn psn = 0;
    Fate fate = Fate::unknown;
    bool starts_retry = false;
    bool is_retransmission = false;
    bool is_malformed = false;  ///< a rule found an error in it, other than a checksum
    std::uint8_t mirror_copies = 0;
    bool settles_psns = false;  ///< see FrameMark
    bool is_final = false;      ///< the last packet of its connection or MAD transaction

    const Headers& headers() const { return body.headers(); }
    const OpcodeInfo& opcode() const { return body.opcode(); }
    bool is_cut() const { return cut_off > 0; }
    bool has_faults() const { return faults.is_edited(); }
    bool is_valid() const { return !has_faults() && !is_malformed; }
};

}  // namespace rdmascope::replay
