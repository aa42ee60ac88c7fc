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

void add_result(Json& json, const replay::Result& result) {
    json["outcome"] = to_string(result.outcome);
    json["sent"] = result.sent;
    json["received"] = result.received;
    json["repeated"] = result.repeated;
    json["rounds"] = result.rounds;
    json["divergences"] = list_of(result.divergences, [](const replay::Divergence& it) {
        return Json{{"frame", it.frame}, {"expected", it.expected}, {"got", it.got}};
    });
    json["completions"] = list_of(result.completions, completion_json);
    json["events"] = list_of(result.events, [](const replay::NumberedEvent& it) {
        return Json{{"frame", it.frame}, {"channel", raw(it.event.channel)}, {"event", it.event.text}};
    });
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
              {"peer", to_string(report.hosts.peer.address)},
              {"target", report.against}};
    if (report.result) {
        add_result(json, *report.result);
        if (report.is_raw() && report.result->divergences.empty()) json["outcome"] = nullptr;
    } else {
        json.update({{"outcome", nullptr}, {"sent", 0}, {"received", 0}, {"divergences", Json::array()}});
        json["steps"] = list_of(report.plan.steps, [](const replay::Step& it) {
            return Json{{"frame", it.frame}, {"channel", raw(it.channel)}, {"step", describe(it)}};
        });
    }
    json["application"] = or_null(report.application, [](const Application& it) {
        return Json{{"command", it.command}, {"exit_status", or_null(it.exit_status)}, {"output", it.output}};
    });
    json["kernel_report"] = or_null(report.trouble, [](const replay::Trouble& it) {
        return Json{{"frame", it.frame}, {"fatal", it.is_fatal}, {"headline", it.headline}, {"console", it.console}};
    });
    json["remarks"] = list_of(report.remarks.all(), [](const replay::Remark& it) {
        return Json{
            {"frame", it.frame != 0 ? Json(it.frame) : Json(nullptr)}, {"count", it.count}, {"message", it.text}};
    });
    fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace rdmascope::cli
