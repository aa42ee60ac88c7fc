#pragma once

#include <optional>

#include "engine/analysis/events/limits.hpp"
#include "engine/wire/host_names.hpp"

namespace rdmascope {

/// The bounds on what a whole capture can make the analyser keep.
struct AnalysisLimits {
    std::size_t connections = limits::connections.max;
    std::size_t mad_transactions = limits::mad_transactions.max;
    std::size_t requests_in_flight = limits::requests_in_flight.max;
};

/// What is not known is empty.
struct PortLabel {
    std::string device;  ///< the switch that has this port
    std::string port;
    std::string peer;  ///< what the port faces: a host's address or name, or another switch
};

using Topology = std::map<Mac, PortLabel>;

/// How far the capture is known to show what was sent.
enum class Fidelity : std::uint8_t {
    unknown,
    exact_bytes,  ///< no frame is changed or doubled, but some may be missing
    exact,
};

/// What the user knows and a capture does not show.
struct AnalysisOptions {
    std::optional<PathMtu> path_mtu;               ///< outranks what CM agreed and what the packets suggest
    std::optional<std::uint32_t> ud_receive_size;  ///< of each posted buffer, the 40-byte slot included
    std::optional<double> link_speed;              ///< in bits a second; pause frames count in bit times
    Fidelity fidelity = Fidelity::unknown;
    AnalysisLimits limits;
    HostNames host_names;
    Topology topology;
};

}  // namespace rdmascope
