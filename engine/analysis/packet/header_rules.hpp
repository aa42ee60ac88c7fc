// Rules about the transport headers of one packet.
#pragma once

#include <vector>

#include "engine/analysis/events/finding.hpp"
#include "engine/analysis/events/options.hpp"

namespace rdmascope::rules {

extern const Rule header_truncated;
extern const Rule length_alignment;
extern const Rule transport_version;
extern const Rule opcode_reserved;
extern const Rule destination_qp;
extern const Rule virtual_lane;
extern const Rule pkey_invalid;
extern const Rule resv6a_nonzero;
extern const Rule resv7_nonzero;
extern const Rule reserved_nonzero;
extern const Rule ack_request_unreliable;
extern const Rule pad_count;
extern const Rule unexpected_payload;
extern const Rule syndrome_reserved;
extern const Rule message_size;
extern const Rule atomic_alignment;
extern const Rule mad_size;
extern const Rule ud_receive_overflow;

void check_headers(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out);

}  // namespace rdmascope::rules
