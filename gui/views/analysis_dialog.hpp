// Asks for what the user knows and a capture does not show.
#pragma once

#include "engine/analysis/events/options.hpp"

class QWidget;

namespace rdmascope::gui {

/// Nothing if the user cancels.
std::optional<AnalysisOptions> ask_for_analysis_options(QWidget* parent, AnalysisOptions options);

}  // namespace rdmascope::gui
