// Rules about what surrounds the transport bytes: network headers, lengths and checksums.
#pragma once

#include <vector>

#include "engine/analysis/events/finding.hpp"

namespace rdmascope::rules {

extern const Rule icrc_mismatch;
extern const Rule vcrc_mismatch;
extern const Rule ipv4_checksum;
extern const Rule length_mismatch;
extern const Rule ip_version;
extern const Rule ip_options;
extern const Rule ip_fragment;
extern const Rule udp_destination_port;
extern const Rule udp_checksum;
extern const Rule grh_next_header;
extern const Rule link_version;
extern const Rule frame_cut;

// Notes on how the packet was captured.
void note_cut(const Observed& on, std::vector<Finding>& out);
void note_udp_checksum(const Observed& on, std::vector<Finding>& out);

/// For a cut packet. Nothing if the capture holds all that a verdict depends on: the BTH, the AETH of an ACK or
/// NAK, and the kind and IDs of a CM message.
std::optional<std::size_t> snap_length_to_judge(const Packet& packet);

void check_envelope(const Observed& on, std::vector<Finding>& out);

/// In the order of IcrcCause.
std::span<const Term> all_icrc_causes();

}  // namespace rdmascope::rules
