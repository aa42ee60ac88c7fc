// Text from the engine, with links to frames and connections.
#pragma once

#include <QTextBrowser>
#include <QTextCursor>

#include "gui/models/look.hpp"
#include "gui/models/selection.hpp"

namespace rdmascope::gui {

/// It inserts plain text only, so nothing from a capture can become markup.
class TextWriter {
public:
    TextWriter(QTextCursor cursor, const QPalette& palette) : cursor_{std::move(cursor)}, ink_{palette} {}

    // Each of these starts a paragraph.
    void heading(const QString& text, std::optional<Alarm> sign = {});
    void label(const QString& text);
    /// It writes nothing if the text is empty.
    void paragraph(std::string_view text, const QString& its_label = {});

    // These continue the paragraph.
    void go_on(std::string_view text);
    /// Such as "frames 7, 9", with a link on each number.
    void link_frames(std::span<const FrameNumber> frames);
    void link_frame(FrameNumber frame) { link_frames({&frame, 1}); }
    /// It links the first few, and counts the rest.
    void link_connections(std::span<const ConnectionId> connections);

private:
    void start_paragraph();
    void link_numbers(const QString& noun, const std::vector<std::uint64_t>& numbers);

    QTextCursor cursor_;
    Ink ink_;
    bool is_empty_ = true;
};

/// A click on a link selects its frame or connection.
class LinkedText : public QTextBrowser {
public:
    LinkedText(const QString& name, Selection& selection);

protected:
    const Selection& selection() const { return selection_; }

    /// Clears the text, and calls write() if a capture is open.
    void rewrite();
    virtual void write(const Timeline& timeline) = 0;

    void changeEvent(QEvent* event) override;

private:
    void follow(const QUrl& link);

    Selection& selection_;
};

}  // namespace rdmascope::gui
