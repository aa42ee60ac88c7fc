// How the flow layer shows packets to the layer that reads their payloads.
#pragma once

#include "engine/analysis/scoreboard/packets.hpp"
#include "engine/analysis/scoreboard/psn_sequence.hpp"

namespace rdmascope {

struct Flow;

/// Which packets of a flow the reader wants. Most flows soon come to `nothing`, and then cost one comparison a packet.
enum class PayloadWatch : std::uint8_t { nothing, sends, everything };

class PayloadReader {
public:
    virtual ~PayloadReader() = default;

    /// After the scoreboard has kept the request.
    virtual void on_request(Flow& flow, const Observed& on, RelativePsn psn, Arrival arrival) = 0;

    /// Before the scoreboard forgets the requests that the response acknowledges. The flow has a peer.
    virtual void on_response(Flow& flow, const Observed& on, const Response& response) = 0;
};

}  // namespace rdmascope
