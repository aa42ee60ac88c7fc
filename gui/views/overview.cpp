#include "gui/views/overview.hpp"

#include <QBoxLayout>
#include <QLineEdit>
#include <QScopedValueRollback>
#include <QSortFilterProxyModel>
#include <QTreeView>
#include <numeric>

#include "engine/base/number_format.hpp"

namespace rdmascope::gui {
namespace {

enum ConnectionColumn : std::uint8_t {
    id,
    verdict,
    service,
    initiator,
    responder,
    packets,
    retransmitted,
    naks,
    time_lost,
    p99,
    goodput
};
const QStringList connection_headings{"# ",    "Verdict",    "Type", "Initiator", "Peer", "Packets ", "Retransmitted ",
                                      "NAKs ", "Time lost ", "p99 ", "Goodput "};
const QStringList transaction_headings{"Frame ", "Outcome", "Class", "TID", "Initiator", "Requests ", "Response"};

Cell count_cell(std::uint64_t count) {
    return {grouped(count), static_cast<double>(count)};
}

Cell time_cell(bool is_known, Duration duration) {
    return {is_known ? qt(show_time(duration)) : "–", is_known ? seconds_in(duration) : -1};
}

/// `rank` is its place, the worst first.
Cell cell_of(const ConnectionSummary& connection, std::size_t rank, int column) {
    const Figures& figures = connection.figures;
    switch (static_cast<ConnectionColumn>(column)) {
        case id: return {QString::number(raw(connection.id)), raw(connection.id)};
        case verdict: return {qt(to_string(connection.verdict)), rank, alarm_for(connection.verdict)};
        case service: return {qt(to_string(connection.service))};
        case initiator: return {qt(to_string(connection.ends[0]))};
        case responder: return {qt(to_string(connection.ends[1]))};
        case packets: return count_cell(figures.packets);
        case retransmitted: return count_cell(figures.retransmissions);
        case naks: return count_cell(figures.naks());
        case time_lost: return time_cell(!figures.costs.empty(), figures.costs.time_lost());
        case p99: return time_cell(figures.latency.count() > 0, figures.latency.percentile(0.99));
        case goodput:
            return {connection.goodput ? qt(show_rate(*connection.goodput)) : "–", connection.goodput.value_or(-1)};
    }
    return {};
}

Cell cell_of(const Transaction& transaction, int column) {
    QStringList response;
    if (transaction.status) response << QString::asprintf("status 0x%04x", *transaction.status);
    if (transaction.rmpp_length) response << qt(counted(*transaction.rmpp_length, "byte")) + " by RMPP";
    const QString unfinished = transaction.status ? "incomplete" : "no response";
    return std::array<Cell, 7>{
        {{QString::number(transaction.first_frame), transaction.first_frame},
         {transaction.complete ? "complete" : unfinished, {}, transaction.complete ? Alarm::none : Alarm::warning},
         {QString::asprintf("0x%02x", raw(transaction.management_class))},
         {QString{"0x%1"}.arg(raw(transaction.tid), 16, 16, QChar{'0'})},
         {qt(to_string(transaction.initiator))},
         count_cell(transaction.requests),
         {response.join(", ")}}}
        .at(static_cast<std::size_t>(column));
}

/// Every word must be in one of the row's first columns, which hold its names and not its figures.
class WordFilter : public QSortFilterProxyModel {
public:
    using QSortFilterProxyModel::QSortFilterProxyModel;

protected:
    bool filterAcceptsRow(int row, const QModelIndex& /*parent*/) const override {
        const QStringList words = filterRegularExpression().pattern().remove('\\').split(' ', Qt::SkipEmptyParts);
        QString names;
        for (int column = 0; column <= responder && !words.empty(); ++column)
            names += sourceModel()->index(row, column).data().toString() + ' ';
        return std::ranges::all_of(words,
                                   [&](const QString& word) { return names.contains(word, Qt::CaseInsensitive); });
    }
};

}  // namespace

Overview::List::List(const QString& name, const QStringList& headings, QObject* parent)
    : model{new TableModel{headings, parent}}, sorted{new WordFilter{parent}} {
    sorted->setSourceModel(model);
    sorted->setSortRole(TableModel::sort_role);
    view = new TableView{name, sorted};
    view->setSortingEnabled(true);
}

std::size_t Overview::List::source_row(int row) const {
    return static_cast<std::size_t>(sorted->mapToSource(sorted->index(row, 0)).row());
}

Overview::Overview(Selection& selection)
    : selection_{selection},
      filter_{new QLineEdit},
      connections_{"connections", connection_headings, this},
      transactions_{"transactions", transaction_headings, this},
      findings_{new FindingModel{this}},
      finding_view_{new QTreeView} {
    setObjectName("overview");
    setDocumentMode(true);
    filter_->setObjectName("filter");
    filter_->setPlaceholderText("Filter: verdict, address, QPN, rule");
    filter_->setClearButtonEnabled(true);
    filter_->setMinimumWidth(fontMetrics().horizontalAdvance(filter_->placeholderText()) + 40);
    // A corner goes by its size hint, which only a layout derives from a minimum.
    auto* corner = new QHBoxLayout{new QWidget};
    corner->setContentsMargins(0, 0, 0, 4);
    corner->addWidget(filter_);
    setCornerWidget(corner->parentWidget());
    connections_.view->sortByColumn(verdict, Qt::AscendingOrder);
    transactions_.view->sortByColumn(0, Qt::AscendingOrder);
    finding_view_->setObjectName("findings");
    finding_view_->setModel(findings_);
    finding_view_->setHeaderHidden(true);
    finding_view_->setUniformRowHeights(true);
    finding_view_->setAlternatingRowColors(true);
    addTab(connections_.view, {});
    addTab(finding_view_, {});
    addTab(transactions_.view, {});

    connections_.view->on_chosen([this](int row) {
        if (!is_following_) selection_.select_connection(static_cast<ConnectionId>(connections_.source_row(row)));
    });
    transactions_.view->on_chosen([this](int row) {
        if (!is_following_)
            selection_.select_frame(
                selection_.document()->timeline.transactions.at(transactions_.source_row(row)).first_frame);
    });
    const auto choose_finding = [this](const QModelIndex& index) {
        if (!is_following_ && index.isValid()) selection_.select_frame(findings_->finding_at(index).frame);
        tell_rule();
    };
    connect(finding_view_->selectionModel(), &QItemSelectionModel::selectionChanged, this,
            [choose_finding](const QItemSelection& chosen) { choose_finding(chosen.indexes().value(0)); });
    connect(finding_view_, &QTreeView::clicked, this, choose_finding);
    connect(this, &QTabWidget::currentChanged, this, &Overview::tell_rule);
    connect(filter_, &QLineEdit::textChanged, this, &Overview::apply_filter);
    connect(&selection, &Selection::document_changed, this, &Overview::show_document);
    connect(&selection, &Selection::connection_changed, this, &Overview::show_connection);
    connect(&selection, &Selection::frame_changed, this, &Overview::show_frame);
}

void Overview::focus_filter() {
    filter_->setFocus();
    filter_->selectAll();
}

void Overview::show_document() {
    const DocumentPtr document = selection_.document();
    const Timeline& timeline = document->timeline;
    std::vector<std::size_t> order(timeline.connections.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, [&](std::size_t one, std::size_t other) {
        return is_worse(timeline.connections[one], timeline.connections[other]);
    });
    std::vector<std::size_t> ranks(order.size());
    for (std::size_t rank = 0; rank < order.size(); ++rank) ranks[order[rank]] = rank;

    filter_->clear();
    connections_.model->reset(ranks.size(), [document, ranks](std::size_t row, int column) {
        return cell_of(document->timeline.connections[row], ranks[row], column);
    });
    transactions_.model->reset(timeline.transactions.size(), [document](std::size_t row, int column) {
        return cell_of(document->timeline.transactions[row], column);
    });
    apply_filter();
    connections_.view->fit_columns();
    transactions_.view->fit_columns();

    std::uint64_t findings = 0;
    for (const RuleTally& tally : timeline.rules) findings += tally.count;
    setTabText(0, QString{"Connections (%1)"}.arg(grouped(ranks.size())));
    setTabText(1, QString{"Findings (%1)"}.arg(grouped(findings)));
    setTabText(2, QString{"MADs (%1)"}.arg(grouped(timeline.transactions.size())));
    setTabIcon(1, timeline.rules.empty() ? QIcon{} : icon_for(rdmascope::alarm_for(timeline.rules.front().worst)));
    setCurrentIndex(ranks.empty() ? 1 : 0);
}

void Overview::apply_filter() {
    if (!selection_.document()) return;
    const QScopedValueRollback following{is_following_, true};
    for (const List* list : {&connections_, &transactions_}) list->sorted->setFilterFixedString(filter_->text());
    findings_->reset(selection_.document(), filter_->text().trimmed());
    finding_view_->resizeColumnToContents(0);
    finding_view_->setColumnWidth(0, finding_view_->columnWidth(0) + 40);
    show_connection();
    show_frame();
}

void Overview::show_connection() {
    const PacketsPtr& connection_packets = selection_.connection_packets();
    const QModelIndex source = connection_packets
                                   ? connections_.model->index(static_cast<int>(connection_packets->summary().id), 0)
                                   : QModelIndex{};
    connections_.view->show_row(connections_.sorted->mapFromSource(source).row());
}

void Overview::show_frame() {
    const QScopedValueRollback following{is_following_, true};
    const QModelIndex chosen = finding_view_->selectionModel()->selectedRows().value(0);
    if (chosen.isValid() && findings_->finding_at(chosen).frame == selection_.frame()) return;
    const auto findings = selection_.document()->timeline.findings_on(selection_.frame());
    const auto worst = std::ranges::max_element(findings, {}, &Finding::severity);
    const QModelIndex index = worst != findings.end() ? findings_->index_of(*worst) : QModelIndex{};
    // A rule that is folded stays so.
    finding_view_->setCurrentIndex(finding_view_->isExpanded(index.parent()) ? index : index.parent());
    tell_rule();
}

void Overview::tell_rule() {
    const QModelIndex chosen = finding_view_->selectionModel()->selectedRows().value(0);
    Q_EMIT rule_shown(currentWidget() == finding_view_ && chosen.isValid() ? findings_->rule_at(chosen).rule : nullptr);
}

}  // namespace rdmascope::gui
