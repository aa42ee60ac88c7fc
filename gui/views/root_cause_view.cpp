#include "gui/views/root_cause_view.hpp"

#include <QTextTable>

#include "engine/analysis/verdict/census.hpp"
#include "engine/base/number_format.hpp"

namespace rdmascope::gui {
namespace {

/// Qt needs a long time to lay out a table of thousands of rows.
constexpr std::size_t listed_root_causes = 100;

void write_no_root_cause(TextWriter out, const Timeline& timeline) {
    const auto worst = std::ranges::min_element(timeline.connections, is_worse);
    out.heading({}, worst != timeline.connections.end() ? alarm_for(worst->verdict) : Alarm::note);
    out.go_on(describe_no_root_cause(count_verdicts(timeline.connections)));
}

void write_identity(TextWriter out, const RootCause& cause, std::size_t rank, std::size_t count) {
    const QString place = count > 1 ? QString{" %1 of %2"}.arg(rank).arg(count) : "";
    out.heading("Root cause" + place + ": " + qt(cause.kind->title), rdmascope::alarm_for(severity_of(cause)));
    out.paragraph(show_culprit(cause), "Look at");
    out.paragraph(to_string(cause.certainty), "Certainty");
}

void write_evidence(TextWriter out, const RootCause& cause) {
    out.paragraph(cause.message);
    out.label("Evidence");
    out.link_frames(cause.frames);
    if (!cause.frames.empty() && !cause.connections.empty()) out.go_on("; ");
    out.link_connections(cause.connections);
}

void write_advice(TextWriter out, const RootCause& cause) {
    out.paragraph(cause.check, "To do");
    out.paragraph("rdmascope explain " + std::string{cause.kind->id}, "Read more");
}

}  // namespace

RootCauseView::RootCauseView(Selection& selection) : LinkedText{"root causes", selection} {
    document()->setDocumentMargin(3);
    setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    connect(&selection, &Selection::document_changed, this, &RootCauseView::rewrite);
}

int RootCauseView::full_height() const {
    return qCeil(document()->size().height()) + 2 * frameWidth();
}

QSize RootCauseView::minimumSizeHint() const {
    return {0, fontMetrics().height()};
}

void RootCauseView::write(const Timeline& timeline) {
    QTextCursor cursor{document()};
    const std::vector<RootCause>& causes = timeline.root_causes;
    if (causes.empty()) {
        write_no_root_cause({cursor, palette()}, timeline);
        return;
    }
    const auto share = [](int percent) { return QTextLength{QTextLength::PercentageLength, qreal(percent)}; };
    QTextTableFormat layout;
    layout.setBorder(0);
    layout.setCellSpacing(0);
    layout.setColumnWidthConstraints({share(23), share(45), share(32)});
    const std::size_t listed = std::min(causes.size(), listed_root_causes);

    cursor.beginEditBlock();
    QTextTable* table = cursor.insertTable(static_cast<int>(listed), 3, layout);
    for (std::size_t row = 0; row < listed; ++row) {
        const auto writer_in = [&](int column) {
            QTextTableCellFormat format;
            format.setPadding(3);
            format.setRightPadding(14);
            if (row % 2 == 1) format.setBackground(palette().alternateBase());
            QTextTableCell cell = table->cellAt(static_cast<int>(row), column);
            cell.setFormat(format);
            return TextWriter{cell.firstCursorPosition(), palette()};
        };
        write_identity(writer_in(0), causes[row], row + 1, causes.size());
        write_evidence(writer_in(1), causes[row]);
        write_advice(writer_in(2), causes[row]);
    }
    cursor.endEditBlock();
    cursor.movePosition(QTextCursor::End);
    if (listed < causes.size()) {
        TextWriter{cursor, palette()}.paragraph("'rdmascope check --all' lists " +
                                                counted(causes.size() - listed, "more root cause") + ".");
    }
}

}  // namespace rdmascope::gui
