#include "gui/export.hpp"

#include <QApplication>
#include <QBuffer>
#include <QFile>
#include <QPainter>
#include <QSaveFile>
#include <QSvgGenerator>
#include <filesystem>

#include "engine/capture/encoder.hpp"
#include "gui/ladder_picture.hpp"

namespace rdmascope::gui {
namespace {

constexpr int ladder_width = 760;
constexpr QSize graphs_size{1100, 640};
constexpr int png_scale = 2;

/// A painter on an image reaches 32,767 pixels.
constexpr int tallest_picture = 16'000;

[[noreturn]] void fail(const QString& path, const QString& cause) {
    throw std::runtime_error{("cannot write " + path + ": " + cause).toStdString()};
}

/// Qt names no cause for a write that a full disk has cut short.
QString cause_of_failure(const QIODevice& file) {
    return errno == ENOSPC || errno == EDQUOT || errno == EFBIG ? qt_error_string(errno) : file.errorString();
}

/// Nothing is written if `fill` says no.
void write_file(const Document& document, const QString& path, const std::function<bool(QIODevice&)>& fill) {
    std::error_code ignored;
    if (std::filesystem::equivalent(QFile::encodeName(path).toStdString(),
                                    QFile::encodeName(document.path).toStdString(), ignored))
        fail(path, "that would overwrite the capture");
    QSaveFile file{path};
    if (!file.open(QIODevice::WriteOnly) || (fill(file) && !file.commit())) fail(path, cause_of_failure(file));
}

void write_picture(const Document& document, const QString& path, QSize size,
                   const std::function<void(QPainter&, const Ink&)>& draw) {
    const auto draw_on = [&](QPaintDevice& device) {
        const Ink ink{QApplication::palette()};
        QPainter painter{&device};
        painter.fillRect(QRect{{}, size}, ink.paper);
        draw(painter, ink);
    };
    if (path.endsWith(".png", Qt::CaseInsensitive)) {
        QImage image{size * png_scale, QImage::Format_RGB32};
        image.setDevicePixelRatio(png_scale);
        draw_on(image);
        write_file(document, path, [&](QIODevice& file) {
            if (!image.save(&file, "PNG")) fail(path, cause_of_failure(file));
            return true;
        });
    } else if (path.endsWith(".svg", Qt::CaseInsensitive)) {
        write_file(document, path, [&](QIODevice& file) {
            // The generator does not tell if a write fails.
            QBuffer text;
            QSvgGenerator svg;
            svg.setOutputDevice(&text);
            svg.setResolution(QImage{1, 1, QImage::Format_RGB32}.logicalDpiX());  // which text was measured at
            svg.setSize(size);
            svg.setViewBox(QRect{{}, size});
            svg.setTitle("rdmascope");
            draw_on(svg);
            if (file.write(text.data()) != text.size()) fail(path, cause_of_failure(file));
            return true;
        });
    } else {
        fail(path, "a diagram's name must end with .png or .svg");
    }
}

}  // namespace

QString export_ladder(const Document& document, const Dialogue& dialogue, const Ladder& ladder, const QString& path) {
    const QFont font = QApplication::font();
    const int row_height = LadderPicture::row_height(font);
    const std::size_t rows = std::min(ladder.rungs().size(), static_cast<std::size_t>(tallest_picture / row_height));
    const QSize size{ladder_width, LadderPicture::heading_height(font) + static_cast<int>(rows) * row_height + 6};
    write_picture(document, path, size, [&](QPainter& painter, const Ink& ink) {
        LadderPicture{dialogue, font, ink, size.width()}.draw(painter, std::span{ladder.rungs()}.first(rows), {});
    });
    return rows < ladder.rungs().size()
               ? QString{"The picture has the first %1 of %2 rows."}.arg(grouped(rows), grouped(ladder.rungs().size()))
               : "";
}

void export_graphs(const Document& document, const Series& series, TimeSpan span, const QString& path) {
    write_picture(document, path, graphs_size, [&](QPainter& painter, const Ink& ink) {
        GraphPicture{series, span, document.timeline.totals.start, QApplication::font(), ink, graphs_size}.draw(painter,
                                                                                                                {});
    });
}

void export_connection(const Document& document, ConnectionId id, const QString& path,
                       const std::function<bool(std::size_t)>& goes_on) {
    constexpr std::size_t frames_per_report = 4096;
    write_file(document, path, [&](QIODevice& file) {
        CaptureEncoder encoder{FileFormat::pcapng};
        for (std::size_t done = 0; const FrameNumber frame : document.timeline.frames_of(id)) {
            if (goes_on && done++ % frames_per_report == 0 && !goes_on(done)) return false;
            const auto stored = document.read(frame);
            if (!stored) fail(path, "the capture has changed since it was opened");
            const ByteVector block = encoder.encode(stored->view());
            if (file.write(reinterpret_cast<const char*>(block.data()), std::ssize(block)) != std::ssize(block))
                fail(path, cause_of_failure(file));
        }
        return true;
    });
}

}  // namespace rdmascope::gui
