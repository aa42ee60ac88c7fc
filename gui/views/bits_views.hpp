// A frame's bytes in hex, and its BTH bit by bit.
#pragma once

#include <QAbstractScrollArea>

#include "engine/wire/dissect.hpp"

namespace rdmascope::gui {

struct ShownBits {
    ByteVector bytes;
    std::vector<Section> sections;
    std::vector<BitRange> offending;  ///< boxed
    BitRange chosen;                  ///< shaded

    bool offends(BitRange bits) const {
        return std::ranges::any_of(offending, [&](const BitRange& it) { return it.overlaps(bits); });
    }
};

/// Hears of the bit that is clicked.
using ChooseBit = std::function<void(std::size_t)>;

class HexView : public QAbstractScrollArea {
public:
    HexView(const ShownBits& shown, ChooseBit choose);

    /// Scrolls to the chosen bits.
    void refresh();

protected:
    void paintEvent(QPaintEvent* event) override;
    void resizeEvent(QResizeEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    std::size_t bytes_per_row() const;
    std::size_t first_in_sight() const;
    std::size_t end_in_sight() const;
    QRectF place_of(std::size_t byte) const;

    const ShownBits& shown_;
    ChooseBit choose_;
};

class BthView : public QWidget {
public:
    BthView(const ShownBits& shown, ChooseBit choose);

protected:
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;

private:
    const Section* bth() const;

    /// The bits count from the start of the BTH, and lie within one word.
    QRectF place_of(BitRange bits) const;

    const ShownBits& shown_;
    ChooseBit choose_;
};

}  // namespace rdmascope::gui
