#include "gui/views/bits_views.hpp"

#include <QMouseEvent>
#include <QPainter>
#include <QScrollBar>

#include "gui/models/look.hpp"

namespace rdmascope::gui {
namespace {

constexpr std::size_t word_bits = 32;
constexpr double offset_chars = 6;

void draw_blame(QPainter& painter, const QRectF& box, const Ink& ink) {
    painter.setPen(QPen{ink.error, 1.5});
    painter.setBrush(translucent(ink.error, 50));
    painter.drawRect(box);
}

/// The specification's own short names, for the fields of a few bits.
QString short_name(std::string_view name) {
    const std::map<std::string_view, const char*> names{{Bth::solicited.name, "S"},   {Bth::migrated.name, "M"},
                                                        {Bth::pad_count.name, "Pad"}, {Bth::version.name, "TVer"},
                                                        {Bth::fecn.name, "F"},        {Bth::becn.name, "B"},
                                                        {Bth::ack_request.name, "A"}};
    const auto found = names.find(name);
    return found != names.end() ? found->second : qt(name);
}

}  // namespace

HexView::HexView(const ShownBits& shown, ChooseBit choose) : shown_{shown}, choose_{std::move(choose)} {
    setObjectName("hex");
    setAccessibleName("bytes");
    setFont(fixed_font());
    setVerticalScrollBarPolicy(Qt::ScrollBarAlwaysOn);
}

std::size_t HexView::bytes_per_row() const {
    return viewport()->width() >= QFontMetricsF{font()}.horizontalAdvance('0') * (offset_chars + 49) ? 16 : 8;
}

std::size_t HexView::first_in_sight() const {
    return static_cast<std::size_t>(verticalScrollBar()->value()) * bytes_per_row();
}

std::size_t HexView::end_in_sight() const {
    return std::min(shown_.bytes.size(),
                    first_in_sight() + static_cast<std::size_t>(verticalScrollBar()->pageStep() + 1) * bytes_per_row());
}

QRectF HexView::place_of(std::size_t byte) const {
    const QSizeF letter{QFontMetricsF{font()}.horizontalAdvance('0'), fontMetrics().height() + 2.0};
    const std::size_t column = byte % bytes_per_row();
    const std::size_t row = (byte - first_in_sight()) / bytes_per_row();
    return {letter.width() * (offset_chars + 3 * static_cast<double>(column) + (column >= 8 ? 1 : 0)),
            3 + letter.height() * static_cast<double>(row), 2 * letter.width(), letter.height()};
}

void HexView::refresh() {
    QScrollBar& bar = *verticalScrollBar();
    const int rows = std::max(1, (viewport()->height() - 3) / (fontMetrics().height() + 2));
    bar.setRange(0,
                 std::max(0, static_cast<int>((shown_.bytes.size() + bytes_per_row() - 1) / bytes_per_row()) - rows));
    bar.setPageStep(rows);
    const auto row = static_cast<int>(shown_.chosen.first / 8 / bytes_per_row());
    if (row < bar.value() || row >= bar.value() + rows) bar.setValue(row - rows / 2);
    viewport()->update();
}

void HexView::resizeEvent(QResizeEvent* event) {
    QAbstractScrollArea::resizeEvent(event);
    refresh();
}

void HexView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter{viewport()};
    const Ink ink{palette()};
    for (std::size_t at = first_in_sight(); at < end_in_sight(); ++at) {
        const QRectF place = place_of(at);
        const double letter = place.width() / 2;
        const std::size_t column = at % bytes_per_row();
        const double text_start = letter * (offset_chars + 3 * static_cast<double>(bytes_per_row()) + 2);
        const QRectF as_text{text_start + letter * static_cast<double>(column), place.top(), letter, place.height()};
        const bool has_text = text_start + letter * static_cast<double>(bytes_per_row()) <= viewport()->width();
        if (shown_.chosen.overlaps({at * 8, 8}))
            painter.fillRect(place.adjusted(-letter / 2, 0, letter / 2, 0), ink.selection);

        const bool blames_high = shown_.offends({at * 8, 4});
        const bool blames_low = shown_.offends({at * 8 + 4, 4});
        if (blames_high || blames_low)
            draw_blame(painter, place.adjusted(blames_high ? -1 : letter, 1, blames_low ? 0 : -letter, -1), ink);
        const Byte byte = shown_.bytes[at];
        painter.setPen(ink.text);
        painter.drawText(place, Qt::AlignCenter | Qt::TextDontClip, QString::asprintf("%02x", byte));
        painter.setPen(ink.faint);
        if (column == 0)
            painter.drawText(QRectF{letter / 2, place.top(), place.left(), place.height()}, Qt::AlignVCenter,
                             QString::asprintf("%04zx", at));
        if (has_text)
            painter.drawText(as_text, Qt::AlignCenter | Qt::TextDontClip,
                             QChar{byte >= ' ' && byte <= '~' ? byte : '.'});
    }
}

void HexView::mousePressEvent(QMouseEvent* event) {
    for (std::size_t at = first_in_sight(); at < end_in_sight(); ++at) {
        const QRectF place = place_of(at);
        if (!place.adjusted(-3, 0, 3, 0).contains(event->position())) continue;
        choose_(at * 8 + (event->position().x() > place.center().x() ? 4 : 0));
        return;
    }
}

BthView::BthView(const ShownBits& shown, ChooseBit choose) : shown_{shown}, choose_{std::move(choose)} {
    setObjectName("bth");
    setAccessibleName("the bits of the BTH");
    setFixedHeight(3 * (2 * fontMetrics().height() + 4) + 8);
    setMinimumWidth(static_cast<int>(word_bits) * (fontMetrics().horizontalAdvance('0') + 2));
}

const Section* BthView::bth() const {
    const auto found = std::ranges::find(shown_.sections, Bth::name, &Section::name);
    return found != shown_.sections.end() ? &*found : nullptr;
}

QRectF BthView::place_of(BitRange bits) const {
    const QSizeF cell{(width() - 9.0) / word_bits, 2.0 * fontMetrics().height() + 4};
    const std::size_t word = bits.first / word_bits;
    const auto edge = [&](std::size_t bit) {
        return std::round(cell.width() * static_cast<double>(bit - word * word_bits)) + 4.5;
    };
    return {edge(bits.first), 3.5 + cell.height() * static_cast<double>(word), edge(bits.end()) - edge(bits.first),
            cell.height()};
}

void BthView::paintEvent(QPaintEvent* /*event*/) {
    QPainter painter{this};
    const Ink ink{palette()};
    painter.fillRect(rect(), ink.paper);
    painter.setPen(ink.faint);
    const Section* header = bth();
    if (header == nullptr) {
        painter.drawText(rect(), Qt::AlignCenter, "This frame has no BTH.");
        return;
    }
    const auto place_in_frame = [&](BitRange bits) { return place_of({bits.first - header->bits.first, bits.count}); };
    for (const ShownField& field : header->fields) {
        const QRectF box = place_in_frame(field.bits);
        painter.setPen(ink.faint);
        painter.setBrush(field.bits == shown_.chosen ? QBrush{ink.selection} : QBrush{});
        painter.drawRect(box);
        painter.drawText(box.adjusted(0, 1, 0, 0), Qt::AlignHCenter | Qt::AlignTop, short_name(field.name));
        for (std::size_t bit = field.bits.first; bit < field.bits.end(); ++bit) {
            const bool is_set = (shown_.bytes.at(bit / 8) & (0x80 >> bit % 8)) != 0;
            const QRectF cell = place_in_frame({bit, 1}).adjusted(0, box.height() / 2, 0, 0);
            if (is_set && shown_.offends({bit, 1})) painter.fillRect(cell, translucent(ink.error, 110));
            painter.setPen(is_set ? ink.text : ink.faint);
            painter.drawText(cell, Qt::AlignCenter, is_set ? "1" : "0");
        }
    }
    for (const ShownField& field : header->fields) {
        if (shown_.offends(field.bits)) draw_blame(painter, place_in_frame(field.bits), ink);
    }
}

void BthView::mousePressEvent(QMouseEvent* event) {
    const Section* header = bth();
    for (std::size_t bit = 0; header != nullptr && bit < header->bits.count; ++bit) {
        if (!place_of({bit, 1}).contains(event->position())) continue;
        choose_(header->bits.first + bit);
        return;
    }
}

}  // namespace rdmascope::gui
