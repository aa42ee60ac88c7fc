// Diagrams and connections as files. Each appears whole or not at all, and never in the capture's place.
// They throw, with the cause.
#pragma once

#include "engine/capture/output_file.hpp"
#include "engine/index/timeline/ladder.hpp"
#include "gui/models/document.hpp"
#include "gui/views/graph_picture.hpp"

namespace rdmascope::gui {

/// For before any work. The functions below check the same.
void check_export(const QString& capture, const Output& output);

/// Returns what was left out, if anything. These two go by the path's ending, .png or .svg.
QString export_ladder(const Document& document, const ConnectionPackets& connection_packets, const Ladder& ladder,
                      const Output& output);
void export_graphs(const Document& document, const Series& series, TimeSpan span, const Output& output);

/// In the format that the name asks for. `goes_on` hears how many frames are done, and may end it without a file.
void export_connection(const Document& document, ConnectionId id, const Output& output,
                       const std::function<bool(std::size_t)>& goes_on = {});

}  // namespace rdmascope::gui
