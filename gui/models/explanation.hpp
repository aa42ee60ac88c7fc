// The engine's words: on a connection, on a rule, or on the findings of a frame.
#pragma once

#include "gui/models/linked_text.hpp"

namespace rdmascope::gui {

class Explanation : public LinkedText {
public:
    enum class Subject : std::uint8_t { connection, frame };

    Explanation(Selection& selection, Subject subject);

    /// In place of the connection, unless it is null.
    void show_rule(const Rule* rule);

protected:
    void write(const Timeline& timeline) override;

private:
    Subject subject_;
    const Rule* rule_ = nullptr;
};

}  // namespace rdmascope::gui
