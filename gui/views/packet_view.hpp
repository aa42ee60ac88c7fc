// The packet list, and the selected frame's fields and bytes.
#pragma once

#include <QSplitter>

#include "gui/models/selection.hpp"
#include "gui/models/table.hpp"
#include "gui/views/bits_views.hpp"

class QTreeWidget;

namespace rdmascope::gui {

class PacketView : public QSplitter {
public:
    explicit PacketView(Selection& selection);

    /// Else the list has the selected connection's.
    void list_all_frames(bool all);

    const ShownBits& shown() const { return shown_; }

private:
    bool lists_all() const { return wants_all_ || !selection_.connection_packets(); }
    void fill_list();
    void show_frame();
    void fill_tree();
    void choose_bit(std::size_t bit);

    Selection& selection_;
    bool wants_all_ = false;
    std::weak_ptr<const void> listed_;  ///< the document, or the packets of one connection
    ShownBits shown_;
    TableModel* model_;
    TableView* list_;
    QTreeWidget* tree_;
    BthView* bth_;
    HexView* hex_;
};

}  // namespace rdmascope::gui
