#include <fmt/compile.h>

#include "cli/replay/replay_report.hpp"
#include "engine/report/json.hpp"
#include "replay/plan/step_reader.hpp"

namespace rdmascope::cli {
namespace {

template <typename Items, typename Convert>
Json list_of(const Items& items, Convert convert) {
    Json list = Json::array();
    for (const auto& item : items) list.push_back(convert(item));
    return list;
}

std::string json_text(const Json& json) {
    return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

/// A report of one client does not repeat its name.
void add_client(Json& item, const ReplayReport& report, std::optional<replay::ClientId> client) {
    if (report.as.size() > 1) item["client"] = client ? Json(to_string(report.as.at(raw(*client)))) : Json(nullptr);
}

Json clients_of(const ReplayReport& report) {
    Json clients = Json::array();
    for (const Address& recorded : report.as) {
        const auto id = static_cast<replay::ClientId>(clients.size());
        const auto counts = report.result ? report.result->clients.at(raw(id)) : replay::ClientResult{};
        const auto outcome = report.outcome_of(id);
        clients.push_back({{"as", to_string(recorded)},
                           {"address", to_string(report.hosts.client(id).address)},
                           {"outcome", outcome ? Json(to_string(*outcome)) : Json(nullptr)},
                           {"sent", counts.sent},
                           {"received", counts.received},
                           {"channels", Json::array()}});
    }
    for (std::uint32_t id = 0; id < report.plan.channels.size() && !report.is_raw(); ++id) {
        if (const auto client = report.plan.channels[id].only_client()) clients[raw(*client)]["channels"].push_back(id);
    }
    return clients;
}

Json groups_of(const ReplayReport& report) {
    Json groups = Json::array();
    for (const Gid& recorded : report.plan.groups)
        groups.push_back(
            {{"recorded", to_string(recorded)}, {"address", to_string(report.hosts.groups.at(groups.size()))}});
    return groups;
}

// These lists grow with the trace, so they are printed an item at a time.

void print_steps(const ReplayReport& report) {
    std::string_view comma;
    for_each_step(report.plan, [&](const replay::Step& it) {
        Json step{{"frame", it.frame}, {"channel", raw(it.channel)}, {"step", describe(it)}};
        add_client(step, report, client_of(it, report.plan));
        fmt::print("{}{}", std::exchange(comma, ","), json_text(step));
    });
}

void print_refusals(const ReplayReport& report, const RecordFile<replay::Refusal>& refusals) {
    std::string_view comma;
    refusals.for_each([&](const replay::Refusal& it) {
        Json refusal{{"frame", it.frame}, {"reason", to_string(it.why)}};
        add_client(refusal, report, it.client);
        fmt::print("{}{}", std::exchange(comma, ","), json_text(refusal));
    });
}

void print_events(std::span<const replay::NumberedEvent> events) {
    for (std::string_view comma; const auto& [frame, event] : events) {
        const Json item{{"frame", frame}, {"channel", raw(event.channel)}, {"event", describe(event)}};
        fmt::print("{}{}", std::exchange(comma, ","), json_text(item));
    }
}

/// There is one for each message, and a tree of each would take longer to build than the replay takes to play.
void print_completions(const RecordFile<replay::ChannelCompletion>& completions) {
    constexpr std::size_t worth_printing = 1 << 16;
    fmt::memory_buffer text;
    const auto print_text = [&] {
        fmt::print("{}", std::string_view{text.data(), text.size()});
        text.clear();
    };
    std::string_view comma;
    completions.for_each([&](const replay::ChannelCompletion& completed) {
        const Completion& it = completed.completion;
        fmt::format_to(
            fmt::appender(text),
            FMT_COMPILE(R"({}{{"frame":{},"channel":{},"qpn":{},"queue":"{}","operation":"{}","status":"{}",)"
                        R"("status_code":{},"length":{},"immediate":{}}})"),
            std::exchange(comma, ","), it.id, raw(completed.channel), raw(it.qpn), it.is_receive ? "receive" : "send",
            to_string(it.operation), to_string(it.status), raw(it.status), it.length,
            it.immediate ? std::to_string(*it.immediate) : "null");
        if (text.size() >= worth_printing) print_text();
    });
    print_text();
}

void add_result(Json& json, const ReplayReport& report, const replay::Result& result) {
    json["outcome"] = to_string(result.outcome);
    json["sent"] = result.sent;
    json["received"] = result.received;
    json["repeated"] = result.repeated;
    json["rounds"] = result.rounds;
    json["divergences"] = list_of(result.divergences, [&](const replay::Divergence& it) {
        Json divergence{{"frame", it.frame}, {"expected", it.expected}, {"got", it.got}};
        add_client(divergence, report, it.client);
        return divergence;
    });
}

}  // namespace

void print_json(const ReplayReport& report) {
    Json json{{"schema", json_schema},
              {"as", to_string(report.as.front())},
              {"with", to_string(report.with)},
              {"address", to_string(report.hosts.ours.address)},
              {"peer", to_string(report.hosts.peer.address)},
              {"target", report.against}};
    if (report.result) {
        add_result(json, report, *report.result);
        if (report.is_raw() && report.result->divergences.empty()) json["outcome"] = nullptr;
    } else {
        json.update({{"outcome", nullptr}, {"sent", 0}, {"received", 0}, {"divergences", Json::array()}});
    }
    json["clients"] = clients_of(report);
    json["groups"] = groups_of(report);
    json["application"] = or_null(report.application, [](const replay::Application& it) {
        return Json{{"command", it.command}, {"exit_status", or_null(it.exit_status)}, {"output", it.output}};
    });
    json["kernel_report"] = or_null(report.trouble, [](const replay::Trouble& it) {
        return Json{{"frame", it.frame}, {"fatal", it.is_fatal}, {"headline", it.headline}, {"console", it.console}};
    });
    json["side_channels"] = list_of(report.plan.side_channels, [&](const replay::SideChannel& it) {
        const bool was_skipped = report.result && report.result->side_channel.was_skipped;
        return Json{{"frame", it.frame}, {"port", it.port}, {"skipped", was_skipped}};
    });
    json["side_channel_cause"] = or_null(report.side_channel_cause);
    json["ordering_cause"] = or_null(report.ordering_cause);
    json["remarks"] = list_of(report.remarks.all(), [](const replay::Remark& it) {
        return Json{
            {"frame", it.frame != 0 ? Json(it.frame) : Json(nullptr)}, {"count", it.count}, {"message", it.text}};
    });
    std::string members = json_text(json);
    members.pop_back();  // the closing brace
    fmt::print("{}", members);
    if (report.result) {
        fmt::print(R"(,"events":[)");
        print_events(report.result->events);
        fmt::print(R"(],"refusals":[)");
        print_refusals(report, report.result->refusals);
        fmt::print(R"(],"completions":[)");
        print_completions(report.result->completions);
    } else {
        fmt::print(R"(,"steps":[)");
        print_steps(report);
    }
    fmt::print("]}}\n");
}

}  // namespace rdmascope::cli
