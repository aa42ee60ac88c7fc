#include <fmt/format.h>

#include "engine/base/number_format.hpp"
#include "engine/report/compare_report.hpp"
#include "engine/report/connections_json.hpp"

namespace rdmascope {
namespace {

Json json_of(const PacketDigest* digest) {
    return {{"frame", digest->frame},
            {"time", seconds_since_epoch(digest->time)},
            {"opcode", raw(digest->opcode)},
            {"dest_qp", raw(digest->dest_qp)},
            {"psn", digest->psn.value()}};
}

Json with(Json packet, const Json& more) {
    packet.update(more);
    return packet;
}

template <typename Item, typename Convert>
Json list_of(const std::vector<Item>& items, Convert convert) {
    Json list = Json::array();
    for (const Item& item : items) list.push_back(convert(item));
    return list;
}

Json json_of(const Direction& direction) {
    const auto plain = [](const PacketDigest* it) { return json_of(it); };
    const auto lost = [](const PacketDigest* it) { return with(json_of(it), {{"arrived", false}}); };
    const auto missed = [](const MissedPacket& it) { return with(json_of(it.digest), {{"arrived", it.has_arrived}}); };
    const auto changed = [](const ChangedPacket& it) {
        return with(json_of(it.before), {{"downstream_frame", it.after->frame}, {"change", to_string(it.what)}});
    };
    const auto delayed = [](const DelayedPacket& it) {
        return with(json_of(it.digest), {{"delay", seconds_in(it.delay)}});
    };
    return {{"source", to_string(direction.hosts.first)},
            {"destination", to_string(direction.hosts.second)},
            {"upstream", label_of(direction.upstream)},
            {"upstream_assumed", direction.is_upstream_assumed},
            {"matched", direction.matched},
            {"not_compared", direction.out_of_reach},
            {"delay", rdmascope::json_of(direction.delay)},
            {"round_trip", or_null(direction.round_trip, seconds_in)},
            {"lost", list_of(direction.lost, lost)},
            {"missed", list_of(direction.missed, missed)},
            {"changed", list_of(direction.changed, changed)},
            {"marked", list_of(direction.marked, plain)},
            {"delayed", list_of(direction.delayed, delayed)},
            {"extra", list_of(direction.extra, plain)}};
}

Json json_of(const UnsharedRoute& route) {
    return {{"source", to_string(route.hosts.first)},
            {"destination", to_string(route.hosts.second)},
            {"capture", label_of(route.capture)},
            {"packets", route.packets},
            {"unanswered", route.is_unanswered}};
}

}  // namespace

void print_comparison_json(const Comparison& comparison, const std::array<std::string, 2>& names) {
    const auto each = [](const auto& it) { return json_of(it); };
    const Json report{{"schema", json_schema},
                      {"captures", {{"A", names[0]}, {"B", names[1]}}},
                      {"clock_offset", seconds_in(comparison.clock_offset)},
                      {"clock_drift", or_null(comparison.clock_drift)},
                      {"directions", list_of(comparison.directions, each)},
                      {"unshared", list_of(comparison.unshared, each)}};
    // A file name need not be UTF-8.
    fmt::print("{}\n", report.dump(1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace rdmascope
