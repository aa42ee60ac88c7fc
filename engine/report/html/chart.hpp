// A connection over time, as an SVG drawing within the page.
#pragma once

#include "engine/index/timeline/connection_packets.hpp"
#include "engine/report/html/element.hpp"

namespace rdmascope::html {

/// The goodput of its main requester, under a line of marks for each kind of trouble that occurs.
void write_chart(Element parent, const ConnectionPackets& packets);

}  // namespace rdmascope::html
