// A read-only table whose cells are made when they are shown.
#pragma once

#include <QAbstractTableModel>
#include <QTableView>

#include "gui/models/look.hpp"

namespace rdmascope::gui {

struct Cell {
    QString text;
    std::optional<double> number;  ///< what it is sorted by, if not its text
    std::optional<Alarm> sign;
    bool is_bold = false;
};

class TableModel : public QAbstractTableModel {
public:
    using MakeCell = std::function<Cell(std::size_t row, int column)>;

    static constexpr int sort_role = Qt::UserRole;

    /// A heading that ends with a space is of numbers, which are aligned to the right.
    TableModel(QStringList headings, QObject* parent) : QAbstractTableModel{parent}, headings_{std::move(headings)} {}

    void reset(std::size_t rows = 0, MakeCell make_cell = {});

    int rowCount(const QModelIndex& parent = {}) const override { return parent.isValid() ? 0 : rows_; }
    int columnCount(const QModelIndex& parent = {}) const override {
        return parent.isValid() ? 0 : static_cast<int>(headings_.size());
    }
    QVariant data(const QModelIndex& index, int role) const override;
    QVariant headerData(int section, Qt::Orientation orientation, int role) const override;

private:
    QVariant alignment_of(int column) const;

    QStringList headings_;
    int rows_ = 0;
    MakeCell make_cell_;
    std::array<QIcon, 4> icons_{icon_for(Alarm::none), icon_for(Alarm::note), icon_for(Alarm::warning),
                                icon_for(Alarm::error)};
};

class TableView : public QTableView {
public:
    TableView(const QString& name, QAbstractItemModel* model);

    /// Hears of the row that the user makes current.
    void on_chosen(std::function<void(int row)> action) { on_chosen_ = std::move(action); }

    /// Makes it current without telling. A negative row leaves none.
    void show_row(int row);

    /// Goes by the first rows alone.
    void fit_columns();

protected:
    void currentChanged(const QModelIndex& current, const QModelIndex& previous) override;
    void focusInEvent(QFocusEvent* event) override;
    void showEvent(QShowEvent* event) override;

private:
    std::function<void(int)> on_chosen_;
    bool is_following_ = false;
};

}  // namespace rdmascope::gui
