// What the tables under Statistics hold. Nothing here calls Wireshark.
#pragma once

#include <variant>

#include "plugin/capture_state.hpp"

namespace rdmascope::plugin {

/// A time of zero is one that is not known.
using TableValue = std::variant<std::uint64_t, Duration, std::string>;

struct TableColumn {
    /// tshark prints a paragraph on a line of its own, under its row.
    enum class Kind : std::uint8_t { count, milliseconds, text, paragraph };

    const char* name;
    Kind kind;
};

/// What a row is about: the number of a connection, or the place of a root cause.
using RowKey = std::uint32_t;

struct StatisticsTable {
    const char* title;
    const char* option;  ///< of tshark's -z
    std::span<const TableColumn> columns;

    std::vector<RowKey> (*worst_first)(const CaptureState&);

    /// A row is listed if one of its frames passes the table's display filter.
    std::vector<RowKey> (*rows_of_frame)(const CaptureState&, FrameNumber shown_number);
    std::vector<TableValue> (*values_of)(const CaptureState&, RowKey);

    /// For a capture that gives no row, whatever the filter.
    std::string (*describe_emptiness)(const CaptureState&);
};

extern const StatisticsTable connection_table;
extern const StatisticsTable root_cause_table;

}  // namespace rdmascope::plugin
