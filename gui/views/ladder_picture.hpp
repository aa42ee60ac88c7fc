// Draws a ladder diagram, for the screen or for a file.
#pragma once

#include <QFontMetricsF>

#include "engine/index/timeline/ladder.hpp"
#include "gui/models/look.hpp"

namespace rdmascope::gui {

class LadderPicture {
public:
    LadderPicture(const ConnectionPackets& connection_packets, const QFont& font, const Ink& ink, int width);

    static int row_height(const QFont& font);
    static int heading_height(const QFont& font);

    /// The heading, and these rows under it.
    void draw(QPainter& painter, std::span<const Rung> rungs, std::optional<std::size_t> selected) const;

private:
    void draw_heading(QPainter& painter) const;
    void draw_fold(QPainter& painter, const Rung& fold, const QRectF& row) const;
    void draw_packet(QPainter& painter, std::size_t index, const QRectF& row) const;
    void draw_arrow(QPainter& painter, const PacketRecord& record, double y) const;
    void draw_margin(QPainter& painter, const QRectF& row, Alarm alarm, const QString& text,
                     const QColor& colour) const;
    QColor colour_of(const PacketRecord& record) const;
    QString label_of(std::size_t index, const QFontMetricsF& metrics, double room) const;

    const ConnectionPackets& packets_;
    QFont font_;
    Ink ink_;
    double width_;

    // Where the columns end, and the lifelines are.
    double frames_end_;
    double times_end_;
    std::array<double, 2> lines_{};
};

}  // namespace rdmascope::gui
