#include "gui/views/export.hpp"

#include <QApplication>
#include <QBuffer>
#include <QFile>
#include <QPainter>
#include <QSvgGenerator>

#include "engine/capture/writer.hpp"
#include "gui/views/ladder_picture.hpp"

namespace rdmascope::gui {
namespace {

constexpr int ladder_width = 760;
constexpr QSize graphs_size{1100, 640};
constexpr int png_scale = 2;

/// A painter on an image reaches 32,767 pixels.
constexpr int tallest_picture = 16'000;

[[noreturn]] void fail(const Output& output, const std::string& cause) {
    throw OutputError{"cannot write " + output.path + ": " + cause};
}

void write_picture(const Document& document, const Output& output, QSize size,
                   const std::function<void(QPainter&, const Ink&)>& draw) {
    const auto draw_on = [&](QPaintDevice& device) {
        const Ink ink{QApplication::palette()};
        QPainter painter{&device};
        painter.fillRect(QRect{{}, size}, ink.paper);
        draw(painter, ink);
    };
    check_export(document.path, output);
    const QString path = QFile::decodeName(output.path.c_str());
    QBuffer picture;
    if (path.endsWith(".png", Qt::CaseInsensitive)) {
        QImage image{size * png_scale, QImage::Format_RGB32};
        image.setDevicePixelRatio(png_scale);
        draw_on(image);
        if (!image.save(&picture, "PNG")) fail(output, "there is not enough memory for the picture");
    } else if (path.endsWith(".svg", Qt::CaseInsensitive)) {
        QSvgGenerator svg;
        svg.setOutputDevice(&picture);
        svg.setResolution(QImage{1, 1, QImage::Format_RGB32}.logicalDpiX());  // which text was measured at
        svg.setSize(size);
        svg.setViewBox(QRect{{}, size});
        svg.setTitle("rdmascope");
        draw_on(svg);
    } else {
        fail(output, "a diagram's name must end with .png or .svg");
    }
    write_file(output, picture.data().toStdString());
}

}  // namespace

void check_export(const QString& capture, const Output& output) {
    if (is_same_file(QFile::encodeName(capture).toStdString(), output.path))
        fail(output, "that would overwrite the capture");
    check_output(output);
}

QString export_ladder(const Document& document, const ConnectionPackets& connection_packets, const Ladder& ladder,
                      const Output& output) {
    const QFont font = QApplication::font();
    const int row_height = LadderPicture::row_height(font);
    const std::size_t rows = std::min(ladder.rungs().size(), static_cast<std::size_t>(tallest_picture / row_height));
    const QSize size{ladder_width, LadderPicture::heading_height(font) + static_cast<int>(rows) * row_height + 6};
    write_picture(document, output, size, [&](QPainter& painter, const Ink& ink) {
        LadderPicture{connection_packets, font, ink, size.width()}.draw(painter, std::span{ladder.rungs()}.first(rows),
                                                                        {});
    });
    return rows < ladder.rungs().size()
               ? QString{"The picture has the first %1 of %2 rows."}.arg(grouped(rows), grouped(ladder.rungs().size()))
               : "";
}

void export_graphs(const Document& document, const Series& series, TimeSpan span, const Output& output) {
    write_picture(document, output, graphs_size, [&](QPainter& painter, const Ink& ink) {
        GraphPicture{series, span, document.timeline.totals.start, QApplication::font(), ink, graphs_size}.draw(painter,
                                                                                                                {});
    });
}

void export_connection(const Document& document, ConnectionId id, const Output& output,
                       const std::function<bool(std::size_t)>& goes_on) {
    constexpr std::size_t frames_per_report = 4096;
    check_export(document.path, output);
    CaptureWriter writer{output};
    for (std::size_t done = 0; const FrameNumber frame : document.timeline.frames_of(id)) {
        if (goes_on && done++ % frames_per_report == 0 && !goes_on(done)) return;
        const auto stored = document.read(frame);
        if (!stored) fail(output, "the capture has changed since it was opened");
        writer.add(stored->view());
    }
    writer.finish();
}

}  // namespace rdmascope::gui
