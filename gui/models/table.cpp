#include "gui/models/table.hpp"

#include <QHeaderView>
#include <QScopedValueRollback>
#include <QStyledItemDelegate>

namespace rdmascope::gui {
namespace {

/// Keeps a number clear of the text in the next column.
class Padder : public QStyledItemDelegate {
public:
    using QStyledItemDelegate::QStyledItemDelegate;

protected:
    void initStyleOption(QStyleOptionViewItem* option, const QModelIndex& index) const override {
        QStyledItemDelegate::initStyleOption(option, index);
        if (option->displayAlignment.testFlag(Qt::AlignRight)) option->text += "  ";
    }
};

}  // namespace

void TableModel::reset(std::size_t rows, MakeCell make_cell) {
    beginResetModel();
    rows_ = static_cast<int>(rows);
    make_cell_ = std::move(make_cell);
    endResetModel();
}

QVariant TableModel::alignment_of(int column) const {
    return static_cast<int>(Qt::AlignVCenter | (headings_.at(column).endsWith(' ') ? Qt::AlignRight : Qt::AlignLeft));
}

QVariant TableModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const auto cell = [&] { return make_cell_(static_cast<std::size_t>(index.row()), index.column()); };
    switch (role) {
        case Qt::DisplayRole: return cell().text;
        case Qt::ToolTipRole: return as_tool_tip(cell().text);
        case Qt::TextAlignmentRole: return alignment_of(index.column());
        case Qt::DecorationRole: {
            const auto sign = cell().sign;
            return sign ? icons_.at(raw(*sign)) : QVariant{};
        }
        case Qt::FontRole: {
            QFont bold;
            bold.setBold(true);
            return cell().is_bold ? bold : QVariant{};
        }
        case sort_role: {
            const Cell made = cell();
            return made.number ? QVariant{*made.number} : made.text;
        }
        default: return {};
    }
}

QVariant TableModel::headerData(int section, Qt::Orientation orientation, int role) const {
    if (orientation != Qt::Horizontal || section < 0 || section >= headings_.size()) return {};
    if (role == Qt::TextAlignmentRole) return alignment_of(section);
    return role == Qt::DisplayRole ? headings_.at(section) + ' ' : QVariant{};
}

TableView::TableView(const QString& name, QAbstractItemModel* model) {
    setObjectName(name);
    setAccessibleName(name);
    QTableView::setModel(model);
    setItemDelegate(new Padder{this});
    setSelectionBehavior(SelectRows);
    setSelectionMode(SingleSelection);
    setHorizontalScrollMode(ScrollPerPixel);
    setTabKeyNavigation(false);
    setAlternatingRowColors(true);
    setShowGrid(false);
    setWordWrap(false);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(1);
    verticalHeader()->setDefaultSectionSize(fontMetrics().height() + 6);
    // To highlight a heading, Qt would ask every row whether it is selected.
    horizontalHeader()->setHighlightSections(false);
    horizontalHeader()->setStretchLastSection(true);
    horizontalHeader()->setResizeContentsPrecision(100);
}

void TableView::show_row(int row) {
    const QScopedValueRollback following{is_following_, true};
    if (row < 0) {
        selectionModel()->clear();
    } else if (row != currentIndex().row()) {
        const QModelIndex index = model()->index(row, 0);
        const bool is_in_sight = viewport()->rect().contains(visualRect(index).center());
        setCurrentIndex(index);
        if (!is_in_sight) scrollTo(index, PositionAtCenter);
    }
}

void TableView::fit_columns() {
    constexpr int margin = 5;
    for (int column = 0; column < model()->columnCount(); ++column) {
        const int heading = fontMetrics().horizontalAdvance(model()->headerData(column, Qt::Horizontal).toString());
        setColumnWidth(column, std::max(sizeHintForColumn(column), heading + margin) + margin);
    }
}

void TableView::currentChanged(const QModelIndex& current, const QModelIndex& previous) {
    QTableView::currentChanged(current, previous);
    if (!is_following_ && current.isValid() && on_chosen_) on_chosen_(current.row());
}

/// Qt makes the first row current when the focus comes, which is no choice of the user's.
void TableView::focusInEvent(QFocusEvent* event) {
    const QScopedValueRollback following{is_following_, true};
    const bool had_none = !currentIndex().isValid();
    QTableView::focusInEvent(event);
    if (had_none) selectionModel()->clearCurrentIndex();
}

void TableView::showEvent(QShowEvent* event) {
    QTableView::showEvent(event);
    if (currentIndex().isValid()) scrollTo(currentIndex(), PositionAtCenter);
}

}  // namespace rdmascope::gui
