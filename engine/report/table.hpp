// Rows of cells, for a person or for a spreadsheet.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/report/terminal.hpp"

namespace rdmascope {

struct Cell {
    std::string text;
    bool is_number = false;
    std::optional<Colour> colour;
};

using Row = std::vector<Cell>;

/// The first row is the heading. Numbers go to the right of their column.
void print_aligned(const std::vector<Row>& rows);

/// As RFC 4180 has it, with line feeds. Text is quoted, and cannot be taken for a formula.
void print_csv(const Row& row);

}  // namespace rdmascope
