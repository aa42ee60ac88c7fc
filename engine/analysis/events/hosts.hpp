// The two hosts that a sentence names.
#pragma once

#include <fmt/format.h>

#include <optional>
#include <string>

#include "engine/wire/address.hpp"

namespace rdmascope {

struct QpHosts {
    Address requester;
    Address responder;
};

inline std::string requester_name(const std::optional<QpHosts>& hosts) {
    return hosts ? to_string(hosts->requester) : "the requester";
}

inline std::string responder_name(const std::optional<QpHosts>& hosts) {
    return hosts ? to_string(hosts->responder) : "the responder";
}

/// Fills {requester} and {responder} with their addresses, or with their roles if the hosts are not known.
inline std::string name_hosts(std::string_view text, const std::optional<QpHosts>& hosts) {
    return fmt::format(fmt::runtime(text), fmt::arg("requester", requester_name(hosts)),
                       fmt::arg("responder", responder_name(hosts)));
}

}  // namespace rdmascope
