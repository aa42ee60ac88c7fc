// The checks that need only a packet's own flow, and so work before its peer is known.
#pragma once

#include "engine/analysis/flow/flow.hpp"

namespace rdmascope {

namespace rules {
extern const Rule udp_source_port;
extern const Rule pkey_mismatch;
extern const Rule service_mismatch;
}  // namespace rules

void check_source_port(Flow& flow, const Observed& on, std::vector<Finding>& out);
void check_pkey(const Flow& flow, const Observed& on, std::vector<Finding>& out);

/// For a packet whose service is not that of its flow.
void check_service(const Flow& flow, const Observed& on, std::vector<Finding>& out);

/// Also counts its bytes and its reordering, and gives the response its gap.
void check_read_response(Flow& flow, const Observed& on, Response& response, Reporter& report,
                         std::vector<Finding>& out);

}  // namespace rdmascope
