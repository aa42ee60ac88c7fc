// The operations of the protocols on top of RDMA, for a person.
#pragma once

#include "engine/analysis/protocols/protocol_summary.hpp"
#include "engine/report/table.hpp"

namespace rdmascope {

struct OperationTable {
    std::vector<Row> rows;
    std::vector<std::string> notes;
};

/// For each protocol a table of its operations, and whether the server or the network takes the time. Then the slowest
/// operations.
std::vector<OperationTable> tabulate(const OperationTotals& totals, bool all);
void print_operations(const OperationTotals& totals, bool all);

// These give the parts of one line about a connection, or none.
std::vector<std::string> describe_protocol(const ProtocolSummary& summary);
std::vector<std::string> describe_exchanges(const ProtocolSummary& summary);

}  // namespace rdmascope
