// The internal ID of an index is 0 for a rule, and for a finding the row of its rule plus one.

#include "gui/models/finding_model.hpp"

namespace rdmascope::gui {

void FindingModel::reset(DocumentPtr document, const QString& filter) {
    beginResetModel();
    document_ = std::move(document);
    rules_.clear();
    for (const RuleTally& tally : document_->timeline.rules) {
        if ((qt(tally.rule->id) + ' ' + qt(tally.rule->title) + ' ' + qt(to_string(tally.worst)))
                .contains(filter, Qt::CaseInsensitive))
            rules_.push_back(&tally);
    }
    endResetModel();
}

const RuleTally& FindingModel::rule_at(const QModelIndex& index) const {
    return *rules_.at(index.internalId() == 0 ? static_cast<std::size_t>(index.row()) : index.internalId() - 1);
}

const Finding& FindingModel::finding_at(const QModelIndex& index) const {
    return document_->timeline.findings.at(
        rule_at(index).kept.at(index.internalId() == 0 ? 0 : static_cast<std::size_t>(index.row())));
}

QModelIndex FindingModel::index_of(const Finding& finding) const {
    const auto rule = std::ranges::find(rules_, finding.rule, &RuleTally::rule);
    if (rule == rules_.end()) return {};
    const auto place = std::ranges::lower_bound((*rule)->kept, &finding - document_->timeline.findings.data());
    return index(static_cast<int>(place - (*rule)->kept.begin()), 0, index(static_cast<int>(rule - rules_.begin()), 0));
}

QModelIndex FindingModel::index(int row, int column, const QModelIndex& parent) const {
    const quintptr id = parent.isValid() ? static_cast<quintptr>(parent.row()) + 1 : 0;
    return hasIndex(row, column, parent) ? createIndex(row, column, id) : QModelIndex{};
}

QModelIndex FindingModel::parent(const QModelIndex& child) const {
    return child.internalId() == 0 ? QModelIndex{}
                                   : createIndex(static_cast<int>(child.internalId() - 1), 0, quintptr{0});
}

int FindingModel::rowCount(const QModelIndex& parent) const {
    if (!parent.isValid()) return static_cast<int>(rules_.size());
    return parent.internalId() == 0 && parent.column() == 0 ? static_cast<int>(rule_at(parent).kept.size()) : 0;
}

QString FindingModel::text_at(const QModelIndex& index) const {
    if (index.internalId() != 0)
        return index.column() == 0 ? QString{"frame %1"}.arg(finding_at(index).frame)
                                   : qt(message_of(finding_at(index)));
    const RuleTally& tally = rule_at(index);
    if (index.column() == 0) return QString{"%1 (%2)"}.arg(qt(tally.rule->id), grouped(tally.count));
    return qt(tally.rule->title) + (tally.kept.size() < tally.count
                                        ? QString{"; the first %1 are listed"}.arg(grouped(tally.kept.size()))
                                        : "");
}

QVariant FindingModel::data(const QModelIndex& index, int role) const {
    if (!index.isValid()) return {};
    const bool is_rule = index.internalId() == 0;
    if (role == Qt::DisplayRole) return text_at(index);
    if (role == Qt::ToolTipRole) return as_tool_tip(is_rule ? qt(rule_at(index).rule->explanation) : text_at(index));
    if (role != Qt::DecorationRole || index.column() != 0) return {};
    return icons_.at(raw(is_rule ? rule_at(index).worst : finding_at(index).severity));
}

}  // namespace rdmascope::gui
