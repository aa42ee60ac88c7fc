// Replays the selected connection, and shows the recording beside what happened live.
#pragma once

#include <QJsonObject>
#include <QProcess>
#include <QTemporaryDir>

#include "engine/index/timeline/alignment.hpp"
#include "gui/models/selection.hpp"
#include "gui/models/table.hpp"

class QComboBox;
class QProgressBar;
class QPushButton;

namespace rdmascope::gui {

/// The replay is the command-line program's, in a process of its own, which a cancel interrupts.
class ReplayView : public QWidget {
public:
    explicit ReplayView(Selection& selection);
    ~ReplayView() override;

    /// Does nothing while one runs.
    void start();

private:
    void cancel();
    void show_connection();
    void show_frame();
    void read_messages();
    void on_finished(int status);
    void show_comparison(const DocumentPtr& replayed);
    void set_status(const QString& text, bool is_running = false);

    Selection& selection_;
    QComboBox* side_;
    QComboBox* target_;
    QPushButton* button_;
    QProgressBar* progress_;
    QLabel* status_;
    TableModel* model_;
    TableView* table_;

    // Of the latest replay.
    std::optional<QTemporaryDir> folder_;
    QProcess process_;
    Loader loader_;
    PacketsPtr recorded_;
    bool plays_initiator_ = true;
    bool is_cancelled_ = false;
    QStringList messages_;
    QJsonObject report_;
    std::vector<AlignedPair> rows_;
};

}  // namespace rdmascope::gui
