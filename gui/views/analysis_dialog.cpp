#include "gui/views/analysis_dialog.hpp"

#include <QComboBox>
#include <QDialog>
#include <QDialogButtonBox>
#include <QDoubleSpinBox>
#include <QFormLayout>

#include "gui/models/document.hpp"

namespace rdmascope::gui {

std::optional<AnalysisOptions> ask_for_analysis_options(QWidget* parent, AnalysisOptions options) {
    // The index of a path MTU is its code.
    auto* path_mtu = new QComboBox;
    path_mtu->setObjectName("path MTU");
    path_mtu->addItem("from CM or the packet sizes");
    path_mtu->addItems(path_mtu_names());
    path_mtu->setCurrentIndex(options.path_mtu ? raw(*options.path_mtu) : 0);

    auto* link_speed = new QDoubleSpinBox;
    link_speed->setObjectName("link speed");
    link_speed->setDecimals(3);
    link_speed->setRange(0, max_link_gigabits);
    link_speed->setSuffix(" Gb/s");
    link_speed->setSpecialValueText("from the pause frames");
    link_speed->setToolTip("The link speed determines how long a pause frame pauses.");
    link_speed->setValue(options.link_speed.value_or(0) / 1e9);

    QDialog dialog{parent};
    dialog.setObjectName("analysis options");
    dialog.setWindowTitle("Analysis options");
    auto* buttons = new QDialogButtonBox{QDialogButtonBox::Ok | QDialogButtonBox::Cancel};
    QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, &QDialog::accept);
    QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
    auto* form = new QFormLayout{&dialog};
    form->addRow("&Path MTU of every QP", path_mtu);
    form->addRow("&Link speed", link_speed);
    form->addRow(buttons);
    if (dialog.exec() != QDialog::Accepted) return std::nullopt;

    options.path_mtu.reset();
    options.link_speed.reset();
    if (path_mtu->currentIndex() > 0) options.path_mtu = static_cast<PathMtu>(path_mtu->currentIndex());
    if (link_speed->value() > 0) options.link_speed = link_speed->value() * 1e9;
    return options;
}

}  // namespace rdmascope::gui
