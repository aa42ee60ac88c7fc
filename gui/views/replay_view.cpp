#include "gui/views/replay_view.hpp"

#include <sys/prctl.h>

#include <QBoxLayout>
#include <QComboBox>
#include <QCoreApplication>
#include <QHeaderView>
#include <QJsonArray>
#include <QJsonDocument>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>
#include <csignal>

#include "engine/base/number_format.hpp"
#include "engine/wire/roce_ports.hpp"

namespace rdmascope::gui {
namespace {

enum ComparisonColumn : std::uint8_t { recorded_frame, from, recorded, live, note };
const QStringList comparison_headings{"Frame ", "From", "Recorded", "Live", "Note"};

QString text_of(const Timeline& timeline, const AlignedPair::Half& half) {
    if (half.frame == 0) return "–";
    const PacketRecord& record = timeline[half.frame];
    QString text = qt(name_of(record));
    if (half.psn) text += QString::asprintf("  %+lld", static_cast<long long>(*half.psn));
    return size_of(record).empty() ? text : text + QString{"  %1 B"}.arg(record.length);
}

QString note_on(const Timeline& timeline, const AlignedPair& row) {
    if (row.recorded.frame == 0) return "only live";
    if (row.live.frame != 0) return "";
    return timeline[row.recorded.frame].is_lost() ? "lost in the capture, not sent" : "only recorded";
}

QString summary_of(const QJsonObject& report) {
    QString text = QString{"%1 against %2: %3 sent, %4 received."}.arg(
        report["outcome"].toString(), report["target"].toString(),
        qt(counted(report["sent"].toVariant().toULongLong(), "packet")),
        grouped(report["received"].toVariant().toULongLong()));
    text[0] = text[0].toUpper();
    if (const QJsonObject first = report["divergences"].toArray().first().toObject(); !first.empty()) {
        text += QString{"\nAt frame %1 the capture has: %2. The target sent: %3."}.arg(
            first["frame"].toVariant().toString(), first["expected"].toString(), first["got"].toString());
    }
    if (const QJsonObject trouble = report["kernel_report"].toObject(); !trouble.empty())
        text += "\nKernel report:  " + trouble["headline"].toString();
    for (const auto& remark : report["remarks"].toArray())
        text += "\nRemark: " + remark.toObject()["message"].toString();
    return text;
}

}  // namespace

ReplayView::ReplayView(Selection& selection)
    : selection_{selection},
      side_{new QComboBox},
      target_{new QComboBox},
      button_{new QPushButton},
      progress_{new QProgressBar},
      status_{plain_label()},
      model_{new TableModel{comparison_headings, this}},
      table_{new TableView{"comparison", model_}} {
    setObjectName("replay");
    side_->setObjectName("side");
    side_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    target_->setObjectName("target");
    target_->addItem("the built-in endpoint", "builtin");
    target_->addItem("Linux 6.1 rxe, in a VM", "rxe:6.1");
    target_->addItem("Linux 6.12 rxe, in a VM", "rxe:6.12");
    target_->addItem("the latest Linux rxe, in a VM", "rxe:latest");
    button_->setObjectName("start replay");
    status_->setObjectName("replay status");
    status_->setWordWrap(true);
    status_->setTextInteractionFlags(Qt::TextSelectableByMouse);

    auto* controls = new QHBoxLayout;
    for (QWidget* widget :
         std::initializer_list<QWidget*>{plain_label("Play"), side_, plain_label("against"), target_, button_})
        controls->addWidget(widget);
    controls->addWidget(progress_, 100);
    controls->addStretch(1);
    auto* layout = new QVBoxLayout{this};
    layout->setContentsMargins(6, 3, 6, 0);
    layout->addLayout(controls);
    layout->addWidget(status_);
    layout->addWidget(table_, 1);

    process_.setProgram(QCoreApplication::applicationDirPath() + "/rdmascope");
    process_.setChildProcessModifier([] { prctl(PR_SET_PDEATHSIG, SIGTERM); });
    process_.setReadChannel(QProcess::StandardError);
    connect(&process_, &QProcess::readyRead, this, &ReplayView::read_messages);
    connect(&process_, &QProcess::finished, this, &ReplayView::on_finished);
    connect(&process_, &QProcess::errorOccurred, this, [this](QProcess::ProcessError error) {
        if (error == QProcess::FailedToStart)
            set_status("Cannot start " + process_.program() + ": " + process_.errorString());
    });
    connect(&loader_, &Loader::loaded, this, &ReplayView::show_comparison);
    connect(&loader_, &Loader::failed, this, [this] { set_status(summary_of(report_)); });
    connect(button_, &QPushButton::clicked, this,
            [this] { process_.state() == QProcess::NotRunning ? start() : cancel(); });
    table_->on_chosen(
        [this](int row) { selection_.select_frame(rows_.at(static_cast<std::size_t>(row)).recorded.frame); });
    connect(&selection, &Selection::document_changed, this, [this] {
        cancel();
        process_.waitForFinished();
        model_->reset();
        rows_.clear();
        recorded_.reset();
        set_status("A replay sends one end's packets of the selected connection. The target plays the other end.");
    });
    connect(&selection, &Selection::connection_changed, this, &ReplayView::show_connection);
    connect(&selection, &Selection::frame_changed, this, &ReplayView::show_frame);
}

ReplayView::~ReplayView() {
    process_.disconnect(this);
    cancel();
    process_.waitForFinished();
}

void ReplayView::set_status(const QString& text, bool is_running) {
    status_->setText(text);
    progress_->setVisible(is_running);
    button_->setText(is_running ? "Cancel" : "Replay");
    button_->setEnabled(is_running || selection_.connection_packets());
}

void ReplayView::show_connection() {
    side_->clear();
    button_->setEnabled(process_.state() != QProcess::NotRunning || selection_.connection_packets());
    if (!selection_.connection_packets()) return;
    for (const ConnectionEnd& end : selection_.connection_packets()->summary().ends)
        side_->addItem(qt(to_string(end.address)));
}

void ReplayView::show_frame() {
    const auto found =
        std::ranges::find(rows_, selection_.frame(), [](const AlignedPair& row) { return row.recorded.frame; });
    table_->show_row(found != rows_.end() ? static_cast<int>(found - rows_.begin()) : -1);
}

void ReplayView::start() {
    if (process_.state() != QProcess::NotRunning || !selection_.connection_packets()) return;
    loader_.cancel();
    model_->reset();
    rows_.clear();
    messages_.clear();
    is_cancelled_ = false;
    recorded_ = selection_.connection_packets();
    plays_initiator_ = side_->currentIndex() == 0;
    if (!folder_.emplace().isValid()) {
        set_status("Cannot make a folder for the recording: " + folder_->errorString());
        return;
    }
    process_.setArguments({"replay", selection_.document()->path, "--format", "json", "--progress", "--as",
                           side_->currentText(), "--with", side_->itemText(1 - side_->currentIndex()), "--connection",
                           QString::number(raw(recorded_->summary().id)), "--to", target_->currentData().toString(),
                           "--record", folder_->filePath("live.pcap")});
    progress_->setRange(0, 0);
    set_status(target_->currentIndex() == 0 ? "Planning…" : "Starting the VM…", true);
    for (const std::uint16_t port : extra_roce_ports())
        process_.setArguments(process_.arguments() << "--udp-port" << QString::number(port));
    if (const auto path_mtu = selection_.document()->options.path_mtu)
        process_.setArguments(process_.arguments() << "--path-mtu" << QString::number(bytes_in(*path_mtu)));
    process_.start(QIODevice::ReadOnly);
}

void ReplayView::cancel() {
    is_cancelled_ = true;
    loader_.cancel();
    process_.terminate();
}

void ReplayView::read_messages() {
    while (process_.canReadLine()) {
        const QByteArray line = process_.readLine();
        if (const QJsonObject progress = QJsonDocument::fromJson(line).object(); !progress.empty()) {
            progress_->setRange(0, 100);
            progress_->setValue(progress["percent_played"].toInt());
            status_->setText("Playing…");
        } else {
            messages_ << QString::fromUtf8(line).trimmed();
            status_->setText(messages_.back());
        }
    }
}

void ReplayView::on_finished(int status) {
    read_messages();
    report_ = QJsonDocument::fromJson(process_.readAllStandardOutput()).object();
    if (is_cancelled_) {
        set_status("Cancelled.");
    } else if (status > 1 || report_.empty() || !folder_) {
        set_status("The replay failed.\n" + (messages_.empty() ? process_.errorString() : messages_.join('\n')));
    } else {
        set_status("Reading the recording…");
        loader_.start(folder_->filePath("live.pcap"), selection_.document()->options);
    }
}

void ReplayView::show_comparison(const DocumentPtr& replayed) {
    const auto initiator = parse_address(report_[plays_initiator_ ? "address" : "peer"].toString().toStdString());
    rows_ = align(*recorded_, replayed->timeline, initiator.value_or(Address{}));
    const FrameNumber diverged_at =
        report_["divergences"].toArray().first().toObject()["frame"].toVariant().toULongLong();
    model_->reset(rows_.size(), [this, replayed, diverged_at](std::size_t at, int column) -> Cell {
        const AlignedPair& row = rows_.at(at);
        const Timeline& timeline = recorded_->timeline();
        const bool diverges = diverged_at != 0 && row.recorded.frame == diverged_at;
        switch (static_cast<ComparisonColumn>(column)) {
            case recorded_frame: return {row.recorded.frame != 0 ? QString::number(row.recorded.frame) : ""};
            case from: return {(row.sender == 0) == plays_initiator_ ? "us" : "target"};
            case recorded: return {.text = text_of(timeline, row.recorded), .is_bold = diverges};
            case live: return {.text = text_of(replayed->timeline, row.live), .is_bold = diverges};
            case note: break;
        }
        return diverges ? Cell{"first divergence", {}, Alarm::error, true} : Cell{note_on(timeline, row)};
    });
    table_->fit_columns();
    table_->horizontalHeader()->setStretchLastSection(false);
    for (const ComparisonColumn column : {recorded, live})
        table_->horizontalHeader()->setSectionResizeMode(column, QHeaderView::Stretch);
    table_->setColumnWidth(note, fontMetrics().horizontalAdvance("first divergence") + 56);
    set_status(summary_of(report_));
    selection_.select_frame(diverged_at);
    show_frame();
}

}  // namespace rdmascope::gui
