// The top of the window: what is wrong in the capture, whose fault it is, how sure that is, and what to do.
#pragma once

#include "gui/models/linked_text.hpp"

namespace rdmascope::gui {

class RootCauseView : public LinkedText {
public:
    explicit RootCauseView(Selection& selection);

    /// The height at which it shows all of its text, at its present width.
    int full_height() const;

    QSize minimumSizeHint() const override;

protected:
    void write(const Timeline& timeline) override;
};

}  // namespace rdmascope::gui
