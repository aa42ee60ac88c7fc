#include "gui/models/explanation.hpp"

#include <fmt/format.h>

#include <QRegularExpression>
#include <QTextBlock>

#include "engine/analysis/verdict/diagnosis.hpp"
#include "engine/base/number_format.hpp"
#include "gui/models/look.hpp"

namespace rdmascope::gui {
namespace {

/// It inserts plain text only.
class Writer {
public:
    Writer(QTextDocument* document, const QPalette& palette) : cursor_{document}, ink_{palette} {}

    void heading(const QString& text, std::optional<Alarm> sign = {}) {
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

    void paragraph(std::string_view text, const QString& label = {}) {
        if (text.empty()) return;
        start_paragraph();
        QTextCharFormat faint;
        faint.setForeground(ink_.faint);
        faint.setFontWeight(QFont::Bold);
        if (!label.isEmpty()) cursor_.insertText(label + "  ", faint);
        go_on(text);
    }

    void go_on(std::string_view words) {
        static const QRegularExpression frame{R"([Ff]rame (\d+))"};
        const QString text = qt(words);
        qsizetype done = 0;
        for (const QRegularExpressionMatch& match : frame.globalMatch(text)) {
            QTextCharFormat link;
            link.setAnchor(true);
            link.setAnchorHref("frame:" + match.captured(1));
            link.setForeground(ink_.request);
            link.setFontUnderline(true);
            cursor_.insertText(text.sliced(done, match.capturedStart() - done), {});
            cursor_.insertText(match.captured(), link);
            done = match.capturedEnd();
        }
        cursor_.insertText(text.sliced(done), {});
    }

private:
    void start_paragraph() {
        QTextBlockFormat format;
        format.setTopMargin(4);
        if (!cursor_.atStart()) cursor_.insertBlock(format);
    }

    QTextCursor cursor_;
    Ink ink_;
};

std::string figures_of(const ConnectionSummary& connection) {
    const Figures& figures = connection.figures;
    std::string text = counted(figures.messages, "message") + ", " + show_bytes(figures.bytes) + " in " +
                       show_time(connection.duration());
    if (connection.goodput) text += ", " + show_rate(*connection.goodput);
    if (figures.latency.count() > 0)
        text += "; latency " + show_time(figures.latency.percentile(0.5)) + " (median) to " +
                show_time(figures.latency.max());
    if (connection.path_mtu) text += "; path MTU " + std::to_string(bytes_in(*connection.path_mtu));
    if (connection.cm && connection.cm->service) text += "; " + describe(*connection.cm->service);
    return text;
}

std::string tally_of(const Timeline& timeline, ConnectionId connection) {
    std::string text;
    for (const RuleTally& tally : timeline.rules) {
        const auto is_ours = [&](std::uint32_t index) { return timeline.findings[index].connection == connection; };
        const auto first = std::ranges::find_if(tally.kept, is_ours);
        if (first == tally.kept.end()) continue;
        const auto count = static_cast<std::uint64_t>(std::count_if(first, tally.kept.end(), is_ours));
        const std::string_view at_least = tally.kept.size() < tally.count ? "at least " : "";
        text += fmt::format("{}{} {}frame {}", text.empty() ? "" : "; ", tally.rule->id,
                            count > 1 ? fmt::format("{}{} times from ", at_least, count) : "in ",
                            timeline.findings[*first].frame);
    }
    return text;
}

void write_connection(Writer& out, const Timeline& timeline, const ConnectionSummary& connection) {
    const Diagnosis diagnosis = diagnose(connection);
    out.heading(QString{"Connection %1: %2"}.arg(raw(connection.id)).arg(qt(to_string(connection.verdict))),
                alarm_for(connection.verdict));
    out.paragraph(diagnosis.what + " " + diagnosis.application);
    out.paragraph(diagnosis.check, "To do");
    out.paragraph(tally_of(timeline, connection.id), "Findings");
    for (const Remark& remark : timeline.remarks) {
        if (std::ranges::find(remark.connections, connection.id) != remark.connections.end())
            out.paragraph(remark.message, "Fabric");
    }
    out.paragraph(to_string(diagnosis.counters), "Counters");
    out.paragraph(figures_of(connection), "Traffic");
}

void write_rule(Writer& out, const Rule& rule) {
    out.heading(qt(rule.title) + " (" + qt(rule.id) + ")");
    out.paragraph(rule.explanation);
    out.paragraph(rule.consequence, "Effect");
}

void write_frame(Writer& out, const Timeline& timeline, FrameNumber frame) {
    const PacketRecord& record = timeline[frame];
    const auto findings = timeline.findings_on(frame);
    for (const Finding& finding : findings) {
        out.heading(QString{"Frame %1, %2: %3."}.arg(frame).arg(qt(to_string(finding.severity)), qt(finding.rule->id)),
                    rdmascope::alarm_for(finding.severity));
        out.go_on(" " + message_of(finding));
    }
    if (!findings.empty()) return;
    out.heading(QString{"Frame %1: %2."}.arg(frame).arg(qt(name_of(record))));
    if (record.alarm != Alarm::none)
        out.go_on(" This frame has a finding that is not listed, because its rule has too many findings.");
    if (record.is_lost())
        out.go_on(" The packet passed the capture point, and was then lost or dropped by the receiver.");
    if (record.has_timed_out()) out.go_on(" The packet got no response in the capture.");
    if (record.answered_in != 0) out.go_on(" The response is in frame " + std::to_string(record.answered_in) + ".");
    if (const auto latency = timeline.latency_at(frame)) out.go_on(" The message took " + show_time(*latency) + ".");
}

}  // namespace

Explanation::Explanation(Selection& selection, Subject subject) : selection_{selection}, subject_{subject} {
    setObjectName(subject == Subject::connection ? "diagnosis" : "frame findings");
    setAccessibleName(objectName());
    setOpenLinks(false);
    document()->setDocumentMargin(6);
    // The link's text is gone once the frame has changed.
    connect(
        this, &QTextBrowser::anchorClicked, this,
        [this](const QUrl& link) { selection_.select_frame(link.path().toULongLong()); }, Qt::QueuedConnection);
    connect(&selection, subject == Subject::connection ? &Selection::connection_changed : &Selection::frame_changed,
            this, &Explanation::write);
}

void Explanation::show_rule(const Rule* rule) {
    if (std::exchange(rule_, rule) != rule) write();
}

void Explanation::changeEvent(QEvent* event) {
    QTextBrowser::changeEvent(event);
    if (event->type() == QEvent::PaletteChange) write();
}

void Explanation::write() {
    clear();
    if (!selection_.document()) return;
    const Timeline& timeline = selection_.document()->timeline;
    Writer out{document(), palette()};
    if (subject_ == Subject::frame) {
        if (selection_.frame() != 0) write_frame(out, timeline, selection_.frame());
    } else if (rule_ != nullptr) {
        write_rule(out, *rule_);
    } else if (selection_.connection_packets()) {
        write_connection(out, timeline, selection_.connection_packets()->summary());
    } else {
        out.paragraph("The selected frame belongs to no connection.");
        for (const Remark& remark : timeline.remarks) out.paragraph(remark.message, "Fabric");
    }
    moveCursor(QTextCursor::Start);
}

}  // namespace rdmascope::gui
