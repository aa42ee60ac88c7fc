#include "plugin/statistics.hpp"

#include <epan/stat_tap_ui.h>
#include <epan/tap.h>
#include <fmt/format.h>

#include <cstring>
#include <set>
#include <utility>

#include "engine/analysis/verdict/diagnosis.hpp"
#include "engine/base/number_format.hpp"
#include "plugin/epan_compat.hpp"

namespace rdmascope::plugin {
namespace {

constexpr const char* tap_name = "rdmascope";
constexpr const char* title = "RDMA Connections";
constexpr const char* option = "rdmascope,connections";

int tap = -1;
const std::unique_ptr<CaptureState>* open_capture = nullptr;

std::array<stat_tap_table_item, 14> columns{{
    {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, "#", "%u"},
    {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, "Connection", "%u"},
    {TABLE_ITEM_STRING, TAP_ALIGN_LEFT, "Service", "%s"},
    {TABLE_ITEM_STRING, TAP_ALIGN_LEFT, "Initiator", "%s"},
    {TABLE_ITEM_STRING, TAP_ALIGN_LEFT, "Peer", "%s"},
    {TABLE_ITEM_STRING, TAP_ALIGN_LEFT, "Verdict", "%s"},
    {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, "Packets", "%u"},
    {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, "Messages", "%u"},
    {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, "Retransmitted", "%u"},
    {TABLE_ITEM_UINT, TAP_ALIGN_RIGHT, "NAKs", "%u"},
    {TABLE_ITEM_FLOAT, TAP_ALIGN_RIGHT, "Median (ms)", "%f"},
    {TABLE_ITEM_FLOAT, TAP_ALIGN_RIGHT, "p99 (ms)", "%f"},
    {TABLE_ITEM_FLOAT, TAP_ALIGN_RIGHT, "Time lost (ms)", "%f"},
    {TABLE_ITEM_STRING, TAP_ALIGN_LEFT, "Diagnosis", "%s"},
}};

/// One row, behind its rank. Its strings are GLib's, since Wireshark's table outlives any call.
using Cells = std::array<stat_tap_table_item_type, columns.size()>;

Cells cells_of(const ConnectionSummary& connection, std::size_t rank) {
    const auto number = [](std::uint64_t value) {
        return stat_tap_table_item_type{TABLE_ITEM_UINT,
                                        {.uint_value = static_cast<guint>(std::min<std::uint64_t>(value, G_MAXUINT))}};
    };
    const auto time = [](Duration value) {
        if (value == Duration{}) return stat_tap_table_item_type{TABLE_ITEM_NONE};
        return stat_tap_table_item_type{TABLE_ITEM_FLOAT, {.float_value = seconds_in(value) * 1000}};
    };
    const auto text = [](const std::string& value) {
        return stat_tap_table_item_type{TABLE_ITEM_STRING, {.string_value = g_strdup(value.c_str())}};
    };
    const Figures& figures = connection.figures;
    return {number(rank),
            number(raw(connection.id)),
            text(std::string{to_string(connection.service)}),
            text(to_string(connection.ends[0])),
            text(to_string(connection.ends[1])),
            text(std::string{to_string(connection.verdict)}),
            number(figures.packets),
            number(figures.messages),
            number(figures.retransmissions),
            number(figures.naks()),
            time(figures.latency.percentile(0.5)),
            time(figures.latency.percentile(0.99)),
            time(figures.costs.time_lost()),
            text(to_string(diagnose(connection)))};
}

void free_cell(stat_tap_table* /*table*/, guint /*row*/, guint /*column*/, stat_tap_table_item_type* cell) {
    if (cell->type == TABLE_ITEM_STRING) g_free(const_cast<char*>(std::exchange(cell->value.string_value, nullptr)));
}

/// No C++ exception may reach Wireshark.
template <typename Work>
void with_capture(Work work) noexcept {
    try {
        if (*open_capture) work(**open_capture);
    } catch (const std::exception& error) {
        g_warning("rdmascope cannot list the connections: %s", error.what());
    }
}

/// Wireshark's dialog. It opens after the first pass, and is not told when its own pass ends, so each connection gets
/// its row with its first packet.
namespace dialog {

std::set<ConnectionId> listed;
std::vector<std::size_t> ranks;  ///< by connection

void reset(stat_tap_table* table) {
    for (guint row = 0; row < table->num_elements; ++row) {
        for (guint column = 0; column < table->num_fields; ++column)
            free_cell(table, row, column, stat_tap_get_field_data(table, row, column));
        g_free(table->elements[row]);
    }
    table->num_elements = 0;
    listed.clear();
    ranks.clear();
}

void start(stat_tap_table_ui* ui) {
    if (stat_tap_find_table(ui, title) == nullptr)
        stat_tap_add_table(ui, stat_tap_init_table(title, columns.size(), 0, nullptr));
    reset(stat_tap_find_table(ui, title));
}

std::size_t rank_of(ConnectionId id, const CaptureState& capture) {
    if (raw(id) >= ranks.size()) {
        std::vector<ConnectionSummary> all = capture.analyser().connections();
        std::ranges::sort(all, is_worse);
        ranks.resize(all.size());
        for (std::size_t rank = 0; rank < all.size(); ++rank) ranks[raw(all[rank].id)] = rank + 1;
    }
    return ranks[raw(id)];
}

tap_packet_status add(void* listener, packet_info* /*pinfo*/, epan_dissect_t* /*edt*/, const void* owner,
                      tap_flags_t /*flags*/) {
    stat_tap_table* table = stat_tap_find_table(static_cast<stat_data_t*>(listener)->stat_tap_data, title);
    with_capture([&](const CaptureState& capture) {
        const auto id = capture.connection_of(*static_cast<const Owner*>(owner));
        if (!id || !listed.insert(*id).second) return;
        const Cells cells = cells_of(capture.analyser().connection(*id), rank_of(*id, capture));
        stat_tap_init_table_row(table, table->num_elements, cells.size(), cells.data());
    });
    return TAP_PACKET_REDRAW;
}

}  // namespace dialog

/// tshark's table. It is printed at the end, so one pass is enough.
namespace printed {

struct Listener {
    std::set<FlowId> flows;
    std::set<ConnectionId> connections;
};

tap_packet_status add(void* data, packet_info* /*pinfo*/, epan_dissect_t* /*edt*/, const void* tapped,
                      tap_flags_t /*flags*/) {
    with_capture([&](const CaptureState&) {
        Listener& listener = *static_cast<Listener*>(data);
        const Owner& owner = *static_cast<const Owner*>(tapped);
        if (owner.flow) listener.flows.insert(*owner.flow);
        if (owner.connection) listener.connections.insert(*owner.connection);
    });
    return TAP_PACKET_REDRAW;
}

std::string text_of(const stat_tap_table_item_type& cell) {
    if (cell.type == TABLE_ITEM_NONE) return "-";
    if (cell.type == TABLE_ITEM_STRING) return cell.value.string_value;
    return cell.type == TABLE_ITEM_UINT ? std::to_string(cell.value.uint_value)
                                        : fmt::format("{:.3f}", cell.value.float_value);
}

void print(std::span<const ConnectionSummary> connections) {
    using Line = std::array<std::string, columns.size()>;
    std::vector<Line> lines(1);
    std::ranges::transform(columns, lines[0].begin(), &stat_tap_table_item::column_name);
    for (const ConnectionSummary& connection : connections) {
        Cells cells = cells_of(connection, lines.size());
        std::ranges::transform(cells, lines.emplace_back().begin(), text_of);
        for (stat_tap_table_item_type& cell : cells) free_cell(nullptr, 0, 0, &cell);
    }
    std::array<std::size_t, columns.size()> widths{};
    for (const Line& line : lines)
        std::ranges::transform(line, widths, widths.begin(),
                               [](const std::string& text, std::size_t width) { return std::max(text.size(), width); });

    const std::string rule(100, '=');
    fmt::print("{}\n{}\n", rule, title);
    for (const Line& line : lines) {
        for (std::size_t column = 1; column + 1 < columns.size(); ++column)
            fmt::print(fmt::runtime(columns[column].align == TAP_ALIGN_LEFT ? "{:<{}}{}" : "{:>{}}{}"), line[column],
                       widths[column], column + 2 < columns.size() ? "  " : "\n");
        if (&line != &lines.front()) fmt::print("    {}\n", line.back());
    }
    fmt::print("{}\n", rule);
}

void draw(void* data) {
    with_capture([&](CaptureState& capture) {
        capture.finish();
        Listener& listener = *static_cast<Listener*>(data);
        for (const FlowId flow : listener.flows) {
            if (const auto id = capture.connection_of({.flow = flow})) listener.connections.insert(*id);
        }
        std::vector<ConnectionSummary> connections;
        connections.reserve(listener.connections.size());
        for (const ConnectionId id : listener.connections) connections.push_back(capture.analyser().connection(id));
        std::ranges::sort(connections, is_worse);
        print(connections);
    });
}

/// `argument` is the option, and then perhaps a comma and a display filter.
bool start(const char* argument) {
    const char* filter = argument + std::strlen(option);
    auto* listener = new (std::nothrow) Listener;
    if (listener == nullptr) return false;
    const auto finish = [](void* data) { delete static_cast<Listener*>(data); };
    if (GString* error = register_tap_listener(tap_name, listener, *filter == ',' ? filter + 1 : nullptr, 0, nullptr,
                                               add, draw, finish)) {
        g_printerr("rdmascope: cannot list the connections: %s\n", error->str);
        g_string_free(error, TRUE);
        finish(listener);
        return false;
    }
    return true;
}

}  // namespace printed
}  // namespace

void register_statistics(const std::unique_ptr<CaptureState>& state) {
    open_capture = &state;
    tap = register_tap(tap_name);

    // tshark makes an option of the dialog's table too, and keeps the first of one name.
    static stat_tap_ui for_tshark{
        .group = REGISTER_STAT_GROUP_GENERIC, .cli_string = option, .tap_init_cb = start_statistics<printed::start>};
    register_stat_tap_ui(&for_tshark, nullptr);

    static tap_param filter{PARAM_FILTER, "filter", "Filter", nullptr, TRUE};
    static stat_tap_table_ui for_wireshark{.group = REGISTER_PACKET_STAT_GROUP_UNSORTED,
                                           .title = title,
                                           .tap_name = tap_name,
                                           .cli_string = option,
                                           .stat_tap_init_cb = dialog::start,
                                           .packet_func = dialog::add,
                                           .stat_tap_reset_table_cb = dialog::reset,
                                           .stat_tap_free_table_item_cb = free_cell,
                                           .nfields = columns.size(),
                                           .fields = columns.data(),
                                           .nparams = 1,
                                           .params = &filter};
    register_stat_tap_table_ui(&for_wireshark);
}

void tap_packet(packet_info* pinfo, const Owner& owner) {
    if (have_tap_listener(tap) != FALSE) tap_queue_packet(tap, pinfo, &owner);
}

}  // namespace rdmascope::plugin
