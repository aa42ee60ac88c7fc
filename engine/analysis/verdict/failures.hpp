// The diagnoses of connections that died.
#pragma once

#include "engine/analysis/verdict/diagnosis.hpp"

namespace rdmascope {

Diagnosis diagnose_rejected(const ConnectionSummary& summary);
Diagnosis diagnose_refused(const ConnectionSummary& summary);
Diagnosis diagnose_unanswered(const ConnectionSummary& summary);

/// What the addresses of a sender that is never answered suggest; empty if nothing.
std::string suspect_addressing(const Address& source, bool is_self_addressed);

/// Adds the MTU as a cause if the packets that keep missing before the tap are larger than any that pass it.
bool suspect_mtu_before_tap(Diagnosis& diagnosis, const ConnectionSummary& summary);

/// Such as "retry exceeded (status 12)".
std::string describe(CompletionStatus status);

}  // namespace rdmascope
