#include "engine/report/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace rdmascope {
namespace {

std::string csv_of(const Cell& cell) {
    if (cell.is_number || cell.text.empty()) return cell.text;
    constexpr std::string_view starts_formula = "=+-@\t\r";
    std::string quoted = starts_formula.find(cell.text.front()) != std::string_view::npos ? "\"'" : "\"";
    for (const char letter : cell.text) quoted.append(letter == '"' ? 2 : 1, letter);
    return quoted + '"';
}

}  // namespace

void print_aligned(const std::vector<Row>& rows) {
    std::vector<std::size_t> widths(rows.front().size());
    for (const Row& row : rows) {
        for (std::size_t column = 0; column < row.size(); ++column)
            widths[column] = std::max(widths[column], row[column].text.size());
    }
    for (const Row& row : rows) {
        std::string line;
        for (std::size_t column = 0; column < row.size(); ++column) {
            const Cell& cell = row[column];
            const auto colour = &row == &rows.front() ? std::optional{Colour::dim} : cell.colour;
            const std::string text = colour ? paint(cell.text, *colour) : cell.text;
            const std::string padding(widths[column] - cell.text.size(), ' ');
            line += rows.back()[column].is_number ? fmt::format("{}{}  ", padding, text)
                                                  : fmt::format("{}{}  ", text, padding);
        }
        fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
    }
}

void print_csv(const Row& row) {
    std::vector<std::string> cells;
    cells.reserve(row.size());
    for (const Cell& cell : row) cells.push_back(csv_of(cell));
    fmt::print("{}\n", fmt::join(cells, ","));
}

}  // namespace rdmascope
