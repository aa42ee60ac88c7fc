#include "gui/views/welcome.hpp"

#include <QApplication>
#include <QBoxLayout>
#include <QDir>
#include <QLabel>
#include <QPushButton>
#include <QTreeWidget>

#include "gui/models/look.hpp"

namespace rdmascope::gui {
namespace {

constexpr int path_role = Qt::UserRole;
constexpr qsizetype listed_recent = 5;

constexpr std::array<std::pair<const char*, const char*>, 6> samples{{
    {"fault-write-packet-lost.pcap", "A WRITE loses a packet, and recovers"},
    {"fault-receiver-not-ready.pcap", "The receiver posts its receives too late"},
    {"fault-bit-flip.pcap", "One bit flips on the wire"},
    {"fault-link-dies.pcap", "The link goes down during a transfer"},
    {"cm-reject-no-listener.pcap", "Nobody listens on the port"},
    {"rping-ipv4.pcap", "A healthy rping, from CM to disconnect"},
}};

QLabel* title(const QString& text, double scale) {
    QLabel* label = plain_label(text);
    QFont font = label->font();
    font.setBold(true);
    font.setPointSizeF(font.pointSizeF() * scale);
    label->setFont(font);
    return label;
}

/// Each entry is a path, and what is said of it.
QTreeWidget* file_list(const QString& name, const QList<std::pair<QString, QString>>& files,
                       const std::function<void(const QString&)>& open) {
    auto* list = new QTreeWidget;
    const int row_height = list->fontMetrics().height() + 10;
    list->setObjectName(name);
    list->setColumnCount(2);
    list->setHeaderHidden(true);
    list->setRootIsDecorated(false);
    list->setTextElideMode(Qt::ElideMiddle);
    list->setColumnWidth(0, list->fontMetrics().averageCharWidth() * 38);
    list->setFixedSize(list->fontMetrics().averageCharWidth() * 90,
                       static_cast<int>(files.size()) * row_height + 2 * list->frameWidth());
    list->setCursor(Qt::PointingHandCursor);
    for (const auto& [path, remark] : files) {
        auto* item = new QTreeWidgetItem{list, {QFileInfo{path}.fileName(), remark}};
        item->setData(0, path_role, path);
        item->setSizeHint(0, {0, row_height});
    }
    for (const auto signal : {&QTreeWidget::itemClicked, &QTreeWidget::itemActivated})
        QObject::connect(list, signal, list,
                         [open](const QTreeWidgetItem* item) { open(item->data(0, path_role).toString()); });
    return list;
}

}  // namespace

QWidget* make_welcome(const QStringList& recent, const std::function<void()>& browse,
                      const std::function<void(const QString&)>& open) {
    auto* column = new QVBoxLayout;
    column->setSpacing(8);
    column->addStretch(2);
    column->addWidget(title("rdmascope", 2.2));
    column->addWidget(
        plain_label("See what is wrong with an RDMA connection. Open a capture, or drop one on this window."));
    auto* button = new QPushButton{"Open a capture…"};
    QObject::connect(button, &QPushButton::clicked, button, browse);
    column->addWidget(button, 0, Qt::AlignLeft);

    const auto add_list = [&](const QString& heading, const QString& name,
                              const QList<std::pair<QString, QString>>& files) {
        if (files.empty()) return;
        column->addSpacing(16);
        column->addWidget(title(heading, 1));
        column->addWidget(file_list(name, files, open));
    };
    QList<std::pair<QString, QString>> files;
    for (const QString& path : recent.mid(0, listed_recent)) files.append({path, QFileInfo{path}.path()});
    add_list("Recent", "recent", std::exchange(files, {}));
    for (const auto& [name, remark] : samples) {
        const QString path =
            QDir::cleanPath(QApplication::applicationDirPath() + "/../share/rdmascope/samples/" + name);
        if (QFileInfo::exists(path)) files.append({path, remark});
    }
    add_list("Samples, recorded from Linux Soft-RoCE", "samples", files);
    column->addStretch(3);

    auto* page = new QWidget;
    auto* centred = new QHBoxLayout{page};
    centred->addStretch();
    centred->addLayout(column);
    centred->addStretch();
    return page;
}

}  // namespace rdmascope::gui
