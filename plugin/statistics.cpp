#include "plugin/statistics.hpp"

#include <wireshark.h>

#include <epan/stat_tap_ui.h>
#include <epan/tap.h>
#include <fmt/format.h>

#include <cstring>
#include <set>
#include <utility>

#include "engine/base/number_format.hpp"
#include "plugin/epan_compat.hpp"
#include "plugin/tables.hpp"

namespace rdmascope::plugin {
namespace {

/// Wireshark's own tap. It has every frame, also the ICMP or pause frame that shows a root cause.
constexpr const char* tap_name = "frame";

const std::unique_ptr<CaptureState>* open_capture = nullptr;

/// No C++ exception may reach Wireshark.
template <typename Work>
void with_capture(Work work) noexcept {
    try {
        if (*open_capture) work(**open_capture);
    } catch (const std::exception& error) {
        g_warning("rdmascope cannot make its statistics: %s", error.what());
    }
}

bool is_number(const TableColumn& column) {
    return column.kind == TableColumn::Kind::count || column.kind == TableColumn::Kind::milliseconds;
}

/// Its string is GLib's, since Wireshark's table outlives any call.
stat_tap_table_item_type cell_of(const TableValue& value) {
    if (const auto* count = std::get_if<std::uint64_t>(&value))
        return {TABLE_ITEM_UINT, {.uint_value = static_cast<guint>(std::min<std::uint64_t>(*count, G_MAXUINT))}};
    if (const auto* text = std::get_if<std::string>(&value))
        return {TABLE_ITEM_STRING, {.string_value = g_strdup(text->c_str())}};
    if (std::get<Duration>(value) == Duration{}) return {TABLE_ITEM_NONE};
    return {TABLE_ITEM_FLOAT, {.float_value = seconds_in(std::get<Duration>(value)) * 1000}};
}

void free_cell(stat_tap_table* /*table*/, guint /*row*/, guint /*column*/, stat_tap_table_item_type* cell) {
    if (cell->type == TABLE_ITEM_STRING) g_free(const_cast<char*>(std::exchange(cell->value.string_value, nullptr)));
}

stat_tap_table_item heading_of(const TableColumn& column) {
    if (!is_number(column)) return {TABLE_ITEM_STRING, TAP_ALIGN_LEFT, column.name, "%s"};
    if (column.kind == TableColumn::Kind::count) return {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, column.name, "%u"};
    return {TABLE_ITEM_FLOAT, TAP_ALIGN_RIGHT, column.name, "%f"};
}

/// Wireshark's dialog. It is not told when its pass over the frames ends, so a row is added at its first frame.
/// The dialog sorts by its first column, which is therefore the rank.
template <const StatisticsTable& Table>
class Dialog {
public:
    static void register_with_wireshark() {
        static std::vector headings{heading_of({"#", TableColumn::Kind::count})};
        std::ranges::transform(Table.columns, std::back_inserter(headings), heading_of);
        static tap_param filter{PARAM_FILTER, "filter", "Filter", nullptr, TRUE};
        static stat_tap_table_ui ui{.group = REGISTER_PACKET_STAT_GROUP_UNSORTED,
                                    .title = Table.title,
                                    .tap_name = tap_name,
                                    .cli_string = Table.option,
                                    .stat_tap_init_cb = start,
                                    .packet_func = add_frame,
                                    .stat_tap_reset_table_cb = reset,
                                    .stat_tap_free_table_item_cb = free_cell,
                                    .nfields = headings.size(),
                                    .fields = headings.data(),
                                    .nparams = 1,
                                    .params = &filter};
        register_stat_tap_table_ui(&ui);
    }

private:
    static void start(stat_tap_table_ui* ui) {
        if (stat_tap_find_table(ui, Table.title) == nullptr)
            stat_tap_add_table(ui, stat_tap_init_table(Table.title, static_cast<int>(ui->nfields), 0, nullptr));
        reset(stat_tap_find_table(ui, Table.title));
    }

    static void reset(stat_tap_table* table) {
        for (guint row = 0; row < table->num_elements; ++row) {
            for (guint column = 0; column < table->num_fields; ++column)
                free_cell(table, row, column, stat_tap_get_field_data(table, row, column));
            g_free(table->elements[row]);
        }
        table->num_elements = 0;
        listed_.clear();
        with_capture([&](const CaptureState& capture) {
            rank_rows(capture);
            if (ranks_.empty()) add_remark(table, Table.describe_emptiness(capture));
        });
    }

    static void rank_rows(const CaptureState& capture) {
        const std::vector<RowKey> keys = Table.worst_first(capture);
        ranks_.resize(keys.size());
        for (std::uint64_t rank = 1; const RowKey key : keys) ranks_.at(key) = rank++;
    }

    static tap_packet_status add_frame(void* listener, packet_info* pinfo, epan_dissect_t* /*edt*/,
                                       const void* /*data*/, tap_flags_t /*flags*/) {
        stat_tap_table* table = stat_tap_find_table(static_cast<stat_data_t*>(listener)->stat_tap_data, Table.title);
        with_capture([&](const CaptureState& capture) {
            for (const RowKey key : Table.rows_of_frame(capture, pinfo->num)) {
                if (!listed_.insert(key).second) continue;
                if (key >= ranks_.size()) rank_rows(capture);  // a live capture has gone on
                std::vector cells{cell_of(ranks_.at(key))};
                std::ranges::transform(Table.values_of(capture, key), std::back_inserter(cells), cell_of);
                stat_tap_init_table_row(table, table->num_elements, table->num_fields, cells.data());
            }
        });
        return TAP_PACKET_REDRAW;
    }

    /// The dialog has no place for text but a row.
    static void add_remark(stat_tap_table* table, const std::string& remark) {
        std::vector<stat_tap_table_item_type> cells(table->num_fields, {TABLE_ITEM_NONE});
        const auto first_text = std::ranges::find_if_not(Table.columns, is_number) - Table.columns.begin();
        cells.at(1 + static_cast<std::size_t>(first_text)) = cell_of(remark);
        stat_tap_init_table_row(table, table->num_elements, table->num_fields, cells.data());
    }

    static inline std::set<RowKey> listed_;
    static inline std::vector<std::uint64_t> ranks_;  ///< by key
};

std::string text_of(const TableValue& value) {
    if (const auto* count = std::get_if<std::uint64_t>(&value)) return std::to_string(*count);
    if (const auto* text = std::get_if<std::string>(&value)) return *text;
    const Duration time = std::get<Duration>(value);
    return time == Duration{} ? "-" : fmt::format("{:.3f}", seconds_in(time) * 1000);
}

void print_rows(const StatisticsTable& table, const CaptureState& capture, std::span<const RowKey> keys) {
    std::vector<std::vector<std::string>> lines(1);
    std::ranges::transform(table.columns, std::back_inserter(lines[0]), &TableColumn::name);
    for (const RowKey key : keys)
        std::ranges::transform(table.values_of(capture, key), std::back_inserter(lines.emplace_back()), text_of);
    std::vector<std::size_t> widths(table.columns.size());
    for (const auto& line : lines)
        std::ranges::transform(line, widths, widths.begin(),
                               [](const std::string& text, std::size_t width) { return std::max(text.size(), width); });

    for (const auto& line : lines) {
        std::string row;
        std::string paragraphs;
        for (std::size_t at = 0; at < line.size(); ++at) {
            if (table.columns[at].kind != TableColumn::Kind::paragraph) {
                row += fmt::format(fmt::runtime(is_number(table.columns[at]) ? "{:>{}}  " : "{:<{}}  "), line[at],
                                   widths[at]);
            } else if (&line != &lines.front() && !line[at].empty()) {
                paragraphs += fmt::format("    {}\n", line[at]);
            }
        }
        fmt::print("{}\n{}", row.substr(0, row.find_last_not_of(' ') + 1), paragraphs);
    }
}

/// tshark's table. It is printed at the end, so one pass is enough.
struct Printout {
    const StatisticsTable& table;
    std::vector<bool> has_passed;  ///< the filter, by frame number

    static tap_packet_status add_frame(void* self, packet_info* pinfo, epan_dissect_t* /*edt*/, const void* /*data*/,
                                       tap_flags_t /*flags*/) {
        with_capture([&](const CaptureState& /*capture*/) {
            std::vector<bool>& frames = static_cast<Printout*>(self)->has_passed;
            if (pinfo->num >= frames.size()) frames.resize(2 * std::size_t{pinfo->num} + 1);
            frames[pinfo->num] = true;
        });
        return TAP_PACKET_REDRAW;
    }

    static void draw(void* self) {
        with_capture([&](CaptureState& capture) {
            capture.finish();
            static_cast<const Printout*>(self)->print(capture);
        });
    }

    void print(const CaptureState& capture) const {
        std::vector<RowKey> keys = table.worst_first(capture);
        const bool is_empty = keys.empty();
        std::vector<bool> is_listed(keys.size());
        for (FrameNumber frame = 1; frame < has_passed.size(); ++frame) {
            if (!has_passed[frame]) continue;
            for (const RowKey key : table.rows_of_frame(capture, frame)) is_listed.at(key) = true;
        }
        std::erase_if(keys, [&](RowKey key) { return !is_listed[key]; });

        const std::string rule(100, '=');
        fmt::print("{}\n{}\n", rule, table.title);
        if (is_empty) {
            fmt::print("{}\n", table.describe_emptiness(capture));
        } else {
            print_rows(table, capture, keys);
        }
        fmt::print("{}\n", rule);
    }
};

/// `argument` is the option, and then perhaps a comma and a display filter.
template <const StatisticsTable& Table>
bool start_printout(const char* argument) {
    const char* filter = argument + std::strlen(Table.option);
    auto* printout = new (std::nothrow) Printout{Table};
    if (printout == nullptr) return false;
    const auto finish = [](void* self) { delete static_cast<Printout*>(self); };
    if (GString* error = register_tap_listener(tap_name, printout, *filter == ',' ? filter + 1 : nullptr, 0, nullptr,
                                               Printout::add_frame, Printout::draw, finish)) {
        g_printerr("rdmascope: -z %s: %s\n", Table.option, error->str);
        g_string_free(error, TRUE);
        finish(printout);
        return false;
    }
    return true;
}

template <const StatisticsTable& Table>
void register_table() {
    // tshark makes an option of the dialog's table too, and keeps the first of one name.
    static stat_tap_ui for_tshark{.group = REGISTER_STAT_GROUP_GENERIC,
                                  .cli_string = Table.option,
                                  .tap_init_cb = start_statistics<start_printout<Table>>};
    register_stat_tap_ui(&for_tshark, nullptr);
    Dialog<Table>::register_with_wireshark();
}

}  // namespace

void register_statistics(const std::unique_ptr<CaptureState>& state) {
    open_capture = &state;
    register_table<root_cause_table>();
    register_table<connection_table>();
}

}  // namespace rdmascope::plugin
