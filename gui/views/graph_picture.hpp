// Draws a connection's graphs on one time axis, for the screen or for a file.
#pragma once

#include "engine/index/timeline/series.hpp"
#include "gui/models/look.hpp"

namespace rdmascope::gui {

struct TimeSpan {
    Time from{};
    Time until{};

    /// All of it, with a margin.
    static TimeSpan around(const Series& series);

    Duration length() const { return until - from; }
    bool operator==(const TimeSpan&) const = default;
};

class GraphPicture {
public:
    /// The axis counts from `origin`.
    GraphPicture(const Series& series, TimeSpan span, Time origin, const QFont& font, const Ink& ink, QSize size);

    void draw(QPainter& painter, std::optional<Time> cursor) const;

    Time time_at(double x) const;
    double x_of(Time time) const;

    /// The nearest packet, and a finding before any other. 0 if none is near.
    FrameNumber frame_near(double x) const;

private:
    struct Plot;

    double x_of_slice(std::size_t slice) const { return area_.left() + static_cast<double>(slice) + 0.5; }
    Extent extent_of(std::initializer_list<Extent Slice::*> members) const;
    void draw_axis(QPainter& painter) const;
    void draw_frame(QPainter& painter, const Plot& plot, const QString& title,
                    const std::function<QString(double)>& show) const;
    void draw_marks(QPainter& painter, const QRectF& box) const;
    void draw_psns(QPainter& painter, const QRectF& box) const;
    void draw_goodput(QPainter& painter, const QRectF& box) const;
    void draw_latency(QPainter& painter, const QRectF& box) const;
    void draw_in_flight(QPainter& painter, const QRectF& box) const;
    void draw_steps(QPainter& painter, Extent Slice::* member, const Plot& plot, const QColor& colour) const;

    TimeSpan span_;
    TimeSpan life_;  ///< of the connection
    Time origin_;
    QFont font_;
    Ink ink_;
    double line_;  ///< the height of text
    QRectF area_;
    Slice before_;
    std::vector<Slice> slices_;  ///< one for each pixel
};

}  // namespace rdmascope::gui
