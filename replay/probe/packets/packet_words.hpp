// The arguments that make a script's packet the same as a recorded one.
#pragma once

#include "engine/wire/envelope.hpp"
#include "replay/probe/packets/kinds.hpp"

namespace rdmascope::probes {

/// Such as " len=64 data=zeros".
std::string data_words(Bytes data);

/// For its payload, and for each field that a valid packet of its kind has otherwise. It leaves out those that are
/// live values, and those that `settled` names. `hosts` are as its CM messages name them.
std::string packet_words(const replay::Body& body, const Qp& qp, const replay::Hosts& hosts,
                         std::span<const std::string_view> settled);

std::string envelope_words(const EnvelopeFaults& faults, std::uint8_t traffic_class, bool is_ipv4);

}  // namespace rdmascope::probes
