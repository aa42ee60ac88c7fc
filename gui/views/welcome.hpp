#pragma once

#include <QWidget>

namespace rdmascope::gui {

/// What an empty window shows: a button for the file dialog, the recent files and the bundled samples.
QWidget* make_welcome(const QStringList& recent, const std::function<void()>& browse,
                      const std::function<void(const QString&)>& open);

}  // namespace rdmascope::gui
