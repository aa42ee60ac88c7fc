#include "gui/models/linked_text.hpp"

#include <QEvent>

namespace rdmascope::gui {
namespace {

// These nouns are also the schemes of the links, as in "frame:27".
const QString frame_noun = "frame";
const QString connection_noun = "connection";

constexpr std::size_t linked_connections = 8;

}  // namespace

void TextWriter::start_paragraph() {
    QTextBlockFormat format;
    format.setTopMargin(3);
    if (!std::exchange(is_empty_, false)) cursor_.insertBlock(format);
}

void TextWriter::heading(const QString& text, std::optional<Alarm> sign) {
    start_paragraph();
    if (sign) {
        const int size = QFontMetrics{cursor_.document()->defaultFont()}.height();
        QTextImageFormat picture;
        picture.setName(QString{"sign%1"}.arg(raw(*sign)));
        picture.setWidth(size);
        picture.setHeight(size);
        picture.setVerticalAlignment(QTextCharFormat::AlignBottom);
        cursor_.document()->addResource(QTextDocument::ImageResource, QUrl{picture.name()},
                                        icon_for(*sign).pixmap(size));
        cursor_.insertImage(picture);
    }
    QTextCharFormat bold;
    bold.setFontWeight(QFont::Bold);
    cursor_.insertText((sign ? " " : "") + text, bold);
}

void TextWriter::label(const QString& text) {
    start_paragraph();
    QTextCharFormat faint;
    faint.setForeground(ink_.faint);
    faint.setFontWeight(QFont::Bold);
    if (!text.isEmpty()) cursor_.insertText(text + "  ", faint);
}

void TextWriter::paragraph(std::string_view text, const QString& its_label) {
    if (text.empty()) return;
    label(its_label);
    go_on(text);
}

void TextWriter::go_on(std::string_view text) {
    cursor_.insertText(qt(text), {});
}

void TextWriter::link_numbers(const QString& noun, const std::vector<std::uint64_t>& numbers) {
    for (bool is_first = true; const std::uint64_t number : numbers) {
        QTextCharFormat link;
        link.setAnchor(true);
        link.setAnchorHref(noun + ':' + QString::number(number));
        link.setForeground(ink_.request);
        link.setFontUnderline(true);
        if (std::exchange(is_first, false)) {
            cursor_.insertText(noun + (numbers.size() > 1 ? "s" : "") + QChar{QChar::Nbsp}, link);
        } else {
            go_on(", ");
        }
        cursor_.insertText(QString::number(number), link);
    }
}

void TextWriter::link_frames(std::span<const FrameNumber> frames) {
    link_numbers(frame_noun, {frames.begin(), frames.end()});
}

void TextWriter::link_connections(std::span<const ConnectionId> connections) {
    std::vector<std::uint64_t> numbers;
    std::ranges::transform(connections.first(std::min(connections.size(), linked_connections)),
                           std::back_inserter(numbers), raw<ConnectionId>);
    link_numbers(connection_noun, numbers);
    if (numbers.size() < connections.size())
        go_on(" and " + std::to_string(connections.size() - numbers.size()) + " more");
}

LinkedText::LinkedText(const QString& name, Selection& selection) : selection_{selection} {
    setObjectName(name);
    setAccessibleName(name);
    setOpenLinks(false);
    document()->setDocumentMargin(6);
    // It is queued because a new selection may clear the text that holds the link.
    connect(this, &QTextBrowser::anchorClicked, this, &LinkedText::follow, Qt::QueuedConnection);
}

void LinkedText::follow(const QUrl& link) {
    if (link.scheme() == connection_noun) {
        selection_.select_connection(ConnectionId{link.path().toUInt()});
    } else {
        selection_.select_frame(link.path().toULongLong());
    }
}

void LinkedText::rewrite() {
    clear();
    if (selection_.document()) write(selection_.document()->timeline);
    moveCursor(QTextCursor::Start);
}

void LinkedText::changeEvent(QEvent* event) {
    QTextBrowser::changeEvent(event);
    if (event->type() == QEvent::PaletteChange && selection_.document()) rewrite();
}

}  // namespace rdmascope::gui
