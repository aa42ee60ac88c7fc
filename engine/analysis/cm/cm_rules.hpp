// Rules about connection management. The CM tracker raises them.
#pragma once

#include "engine/analysis/events/finding.hpp"
#include "engine/wire/cm.hpp"

namespace rdmascope::rules {

extern const Rule cm_rejected;
extern const Rule cm_reject_reason;
extern const Rule cm_resent;
extern const Rule cm_slow;
extern const Rule cm_disconnect_unanswered;
extern const Rule cm_path_rejected;

/// The subject of a rejection whose code is a SIDR status.
inline constexpr std::string_view by_sidr = "SIDR";

/// What to check.
std::string_view advice_for(RejectReason reason);
inline constexpr std::string_view advice_for_sidr =
    "Check that the server runs, and listens on this port and partition.";

std::optional<ForeignGid> find_foreign_gid(const Packet& packet, View<CmReq> req);

}  // namespace rdmascope::rules
