// The columns of the tables of connections, hosts and MAD transactions.
#pragma once

#include "engine/analysis/verdict/groups.hpp"
#include "gui/models/table.hpp"

namespace rdmascope::gui {

enum class ConnectionColumn : std::uint8_t {
    id,
    verdict,
    service,
    initiator,
    peer,
    packets,
    retransmitted,
    naks,
    ecn_marks,
    cnps,
    paused,
    time_lost,
    p99,
    goodput
};

extern const QStringList connection_headings;
extern const QStringList host_headings;
extern const QStringList transaction_headings;

// `rank` is the row's place, the worst first.
Cell cell_of(const ConnectionSummary& connection, std::size_t rank, int column);
Cell cell_of(const Group& group, std::size_t rank, int column);
Cell cell_of(const Transaction& transaction, int column);

}  // namespace rdmascope::gui
