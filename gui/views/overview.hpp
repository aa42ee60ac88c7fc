// The whole capture: its connections, hosts, findings and MAD transactions, under one filter.
#pragma once

#include <QTabWidget>

#include "gui/models/finding_model.hpp"
#include "gui/models/selection.hpp"
#include "gui/models/table.hpp"

class QLineEdit;
class QSortFilterProxyModel;
class QTreeView;

namespace rdmascope::gui {

class Overview : public QTabWidget {
    Q_OBJECT

public:
    explicit Overview(Selection& selection);

    void focus_filter();

Q_SIGNALS:
    /// Null when the findings are out of sight.
    void rule_shown(const rdmascope::Rule* rule);

private:
    struct List {
        List(const QString& name, const QStringList& headings, QObject* parent);

        TableModel* model;
        QSortFilterProxyModel* sorted;
        TableView* view;

        std::size_t source_row(int row) const;
    };

    void show_document();
    void hide_unused_columns(const Timeline& timeline) const;
    void list_connections_of_host(const QModelIndex& index);
    void apply_filter();
    void show_connection();
    void show_frame();
    void tell_rule();

    Selection& selection_;
    QLineEdit* filter_;
    List connections_;
    List hosts_;
    List transactions_;
    FindingModel* findings_;
    QTreeView* finding_view_;
    bool is_following_ = false;
};

}  // namespace rdmascope::gui
