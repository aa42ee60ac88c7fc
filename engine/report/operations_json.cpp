#include "engine/report/operations_json.hpp"

#include <fmt/ranges.h>

#include "engine/base/number_format.hpp"
#include "engine/report/connections_json.hpp"

namespace rdmascope {
namespace {

Json times_of(const OperationFigures& figures) {
    const std::uint64_t timed = figures.latency.count();
    return {{"latency", json_of(figures.latency)},
            {"mean_latency", timed > 0 ? Json(figures.total_seconds / static_cast<double>(timed)) : Json(nullptr)},
            {"server_time", json_of(figures.server_time)},
            {"network_time", json_of(figures.network_time)}};
}

Json session_of(const ProtocolSummary& summary) {
    const auto text_or_null = [](const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); };
    Json json{{"client", to_string(summary.hosts.requester)},
              {"server", to_string(summary.hosts.responder)},
              {"client_name", text_or_null(summary.negotiated.client_name)},
              {"server_name", text_or_null(summary.negotiated.server_name)},
              {"settings", Json::object()},
              {"has_unread_messages", summary.has_unread_messages},
              {"max_depth", summary.max_depth},
              {"out_of_credits", summary.out_of_credits},
              {"operations", Json::array()}};
    for (const Negotiated::Setting& setting : summary.negotiated.settings)
        json["settings"][std::string{setting.id}] = setting.value;
    for (const OperationFigures& figures : summary.operations) json["operations"].push_back(json_of(figures));
    return json;
}

}  // namespace

Json json_of(const OperationFigures& figures) {
    Json json{{"protocol", info(figures.protocol.value()).id},
              {"name", figures.name},
              {"count", figures.count},
              {"failed", figures.failed},
              {"unanswered", figures.unanswered},
              {"unknown", figures.unknown},
              {"errors", Json::array()}};
    for (const OperationFigures::StatusCount& error : figures.errors) {
        json["errors"].push_back({{"code", error.status.code},
                                  {"status", to_string(error.status)},
                                  {"routine", error.is_routine},
                                  {"count", error.count}});
    }
    json.update(times_of(figures));
    return json;
}

Json json_of(const OperationTotals::Slow& slow) {
    const OperationRecord& operation = slow.operation;
    return {{"protocol", info(slow.protocol).id},
            {"name", operation.name},
            {"description", describe_operation(operation.name, operation.extent)},
            {"connection", raw(slow.connection)},
            {"request_frame", operation.request.frame},
            {"reply_frame", operation.reply.frame},
            {"latency", or_null(operation.latency, seconds_in)},
            {"server_time", or_null(operation.server_time, seconds_in)},
            {"network_time", or_null(operation.network_time(), seconds_in)}};
}

Json protocol_keys_of(const ProtocolSummary* summary) {
    Json json{{"protocol", nullptr}, {"session", nullptr}, {"exchanges", nullptr}, {"reject_data", nullptr}};
    if (summary == nullptr) return json;
    if (!summary->reject_data.empty()) json["reject_data"] = fmt::format("{:02x}", fmt::join(summary->reject_data, ""));
    if (summary->protocol) {
        json["protocol"] = info(*summary->protocol).id;
        json["session"] = session_of(*summary);
    }
    if (summary->exchanges) {
        json["exchanges"] = {{"client", to_string(summary->hosts.requester)},
                             {"server", to_string(summary->hosts.responder)}};
        json["exchanges"].update(times_of(*summary->exchanges));
    }
    return json;
}

}  // namespace rdmascope
