// The engine's words: on a connection, on a rule, or on the findings of a frame.
#pragma once

#include <QTextBrowser>

#include "gui/models/selection.hpp"

namespace rdmascope::gui {

/// Each frame that the text names is a link.
class Explanation : public QTextBrowser {
public:
    enum class Subject : std::uint8_t { connection, frame };

    Explanation(Selection& selection, Subject subject);

    /// In place of the connection, unless it is null.
    void show_rule(const Rule* rule);

protected:
    void changeEvent(QEvent* event) override;

private:
    void write();

    Selection& selection_;
    Subject subject_;
    const Rule* rule_ = nullptr;
};

}  // namespace rdmascope::gui
