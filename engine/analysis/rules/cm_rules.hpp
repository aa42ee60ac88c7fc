// Rules about connection management. The CM tracker raises them.
#pragma once

#include "engine/analysis/finding.hpp"
#include "engine/wire/cm.hpp"

namespace rdmascope::rules {

extern const Rule cm_rejected;
extern const Rule cm_reject_reason;

/// The reason that a REQ's GIDs call for, if one of them is not the address that the REQ was sent to.
std::optional<RejectReason> reason_due_for_gids(const Packet& packet, View<CmReq> req);

}  // namespace rdmascope::rules
