#include <fmt/core.h>

#include "cli/json.hpp"
#include "cli/replay_report.hpp"

namespace rdmascope::cli {
namespace {

template <typename Items, typename Convert>
Json list_of(const Items& items, Convert convert) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(convert(item));
    return list;
}

Json completion_json(const replay::Completed& completed) {
    const Completion& completion = completed.completion;
    return {{"frame", completion.id},
            {"channel", raw(completed.channel)},
            {"qpn", raw(completion.qpn)},
            {"queue", completion.is_receive ? "receive" : "send"},
            {"operation", to_string(completion.operation)},
            {"status", to_string(completion.status)},
            {"status_code", raw(completion.status)},
            {"length", completion.length},
            {"immediate", or_null(completion.immediate)}};
}

void add_result(Json& json, const replay::BuiltinResult& result) {
    json["outcome"] = to_string(result.outcome);
    json["sent"] = result.sent;
    json["received"] = result.received;
    json["divergences"] = list_of(result.divergences, [](const replay::Divergence& it) {
        return Json{{"frame", it.frame}, {"expected", it.expected}, {"got", it.got}};
    });
    json["completions"] = list_of(result.completions, completion_json);
    json["refusals"] = list_of(result.refusals, [](const replay::Refusal& it) {
        return Json{{"frame", it.frame}, {"reason", to_string(it.why)}};
    });
}

}  // namespace

void print_json(const ReplayReport& report) {
    Json json{{"schema", json_schema},
              {"as", to_string(report.as)},
              {"with", to_string(report.with)},
              {"address", to_string(report.hosts.ours.address)},
              {"peer", to_string(report.hosts.peer.address)}};
    if (report.result) {
        add_result(json, *report.result);
    } else {
        json.update({{"outcome", nullptr}, {"sent", 0}, {"received", 0}, {"divergences", Json::array()}});
        json["steps"] = list_of(report.plan.steps, [](const replay::Step& it) {
            return Json{{"frame", it.frame}, {"channel", raw(it.channel)}, {"step", describe(it)}};
        });
    }
    json["remarks"] = list_of(report.remarks.all(), [](const replay::Remark& it) {
        return Json{
            {"frame", it.frame != 0 ? Json(it.frame) : Json(nullptr)}, {"count", it.count}, {"message", it.text}};
    });
    fmt::print("{}\n", json.dump());
}

}  // namespace rdmascope::cli
