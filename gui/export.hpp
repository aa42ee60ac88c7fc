// Diagrams and connections as files. Each appears whole or not at all, and never in the capture's place.
// They throw, with the cause.
#pragma once

#include "engine/timeline/ladder.hpp"
#include "gui/document.hpp"
#include "gui/graph_picture.hpp"

namespace rdmascope::gui {

/// Returns what was left out, if anything. These two go by the path's ending, .png or .svg.
QString export_ladder(const Document& document, const Dialogue& dialogue, const Ladder& ladder, const QString& path);
void export_graphs(const Document& document, const Series& series, TimeSpan span, const QString& path);

/// As pcapng. `goes_on` hears how many frames are done, and may end it without a file.
void export_connection(const Document& document, ConnectionId id, const QString& path,
                       const std::function<bool(std::size_t)>& goes_on = {});

}  // namespace rdmascope::gui
