// A capture's findings, under their rules.
#pragma once

#include <QAbstractItemModel>

#include "gui/models/document.hpp"
#include "gui/models/look.hpp"

namespace rdmascope::gui {

class FindingModel : public QAbstractItemModel {
public:
    using QAbstractItemModel::QAbstractItemModel;

    /// Has the rules whose id or title holds the filter.
    void reset(DocumentPtr document, const QString& filter);

    const RuleTally& rule_at(const QModelIndex& index) const;

    /// For a rule, its first.
    const Finding& finding_at(const QModelIndex& index) const;

    /// Invalid if it is not listed.
    QModelIndex index_of(const Finding& finding) const;

    QModelIndex index(int row, int column, const QModelIndex& parent = {}) const override;
    QModelIndex parent(const QModelIndex& child) const override;
    int rowCount(const QModelIndex& parent = {}) const override;
    int columnCount(const QModelIndex& /*parent*/ = {}) const override { return 2; }
    QVariant data(const QModelIndex& index, int role) const override;

private:
    QString text_at(const QModelIndex& index) const;

    DocumentPtr document_;
    std::vector<const RuleTally*> rules_;
    std::array<QIcon, 3> icons_{icon_for(Alarm::note), icon_for(Alarm::warning), icon_for(Alarm::error)};
};

}  // namespace rdmascope::gui
