// What the rules' texts share.
#pragma once

#include <fmt/format.h>

#include "engine/analysis/events/finding.hpp"

namespace rdmascope::rules {

inline constexpr std::string_view dropped_silently = "A receiver drops the packet silently.";
inline constexpr std::string_view ignored = "A receiver ignores this field.";
inline constexpr std::string_view invalid_request =
    "An RC responder sends a NAK (invalid request) and the connection fails. UC and UD receivers drop the message.";

/// Fills {seen}, {expected}, {subject}, {related}, {opcode}, {requester} and {responder} from a finding.
inline std::string fill(std::string_view text, const Finding& finding) {
    return fmt::format(fmt::runtime(text), fmt::arg("requester", requester_name(finding.hosts)),
                       fmt::arg("responder", responder_name(finding.hosts)), fmt::arg("seen", finding.seen.value_or(0)),
                       fmt::arg("expected", finding.expected.value_or(0)), fmt::arg("subject", finding.subject),
                       fmt::arg("related", finding.related), fmt::arg("opcode", to_string(finding.opcode)));
}

}  // namespace rdmascope::rules
