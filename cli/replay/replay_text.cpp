#include <fmt/format.h>

#include <sstream>

#include "cli/common/live.hpp"
#include "cli/replay/replay_report.hpp"
#include "engine/base/number_format.hpp"
#include "engine/report/terminal.hpp"
#include "replay/plan/step_reader.hpp"

namespace rdmascope::cli {
namespace {

constexpr std::size_t listed_lines = 20;

/// Such as "frame 27" or "frame 27 and 3 more".
std::string frames_from(FrameNumber first, std::uint64_t count) {
    return fmt::format("frame {}{}", first, count > 1 ? fmt::format(" and {} more", count - 1) : "");
}

using AddLine = std::function<void(FrameNumber, const std::string&)>;

/// Passes each line of a section to its argument.
using ForEachLine = std::function<void(const AddLine&)>;

void print_every_line(std::string_view title, const ForEachLine& for_each_line) {
    std::optional<FrameNumber> highest;
    for_each_line(
        [&](FrameNumber frame, const std::string& /*text*/) { highest = std::max(highest.value_or(0), frame); });
    if (!highest) return;
    const std::size_t width = frames_from(*highest, 1).size();
    fmt::print("{}\n", paint(title, Colour::bold));
    for_each_line([&](FrameNumber frame, const std::string& text) {
        fmt::print("  {:<{}}  {}\n", frames_from(frame, 1), width, text);
    });
    fmt::print("\n");
}

/// Lines that say the same are folded into the first.
void print_first_lines(std::string_view title, const ForEachLine& for_each_line) {
    struct Line {
        std::string text;
        FrameNumber frame = 0;
        std::uint64_t count = 0;
    };
    std::vector<Line> lines;
    std::uint64_t left_off = 0;
    for_each_line([&](FrameNumber frame, const std::string& text) {
        if (const auto same = std::ranges::find(lines, text, &Line::text); same != lines.end()) {
            ++same->count;
        } else if (lines.size() < listed_lines) {
            lines.push_back({text, frame, 1});
        } else {
            ++left_off;
        }
    });
    if (lines.empty()) return;
    std::size_t width = 0;
    for (const Line& line : lines) width = std::max(width, frames_from(line.frame, line.count).size());
    fmt::print("{}\n", paint(title, Colour::bold));
    for (const Line& line : lines) fmt::print("  {:<{}}  {}\n", frames_from(line.frame, line.count), width, line.text);
    if (left_off > 0) fmt::print("  ... and {}; --all lists them\n", counted(left_off, "more line"));
    fmt::print("\n");
}

std::string describe(const Completion& completion) {
    const bool succeeded = completion.status == CompletionStatus::success;
    std::string text = fmt::format("QP {:#x}  {}: {}", raw(completion.qpn),
                                   completion.is_receive ? "receive" : to_string(completion.operation),
                                   succeeded ? "success" : paint(to_string(completion.status), Colour::red));
    if (succeeded) text += ", " + counted(completion.length, "byte");
    if (completion.immediate) text += ", with immediate";
    if (completion.invalidated) text += ", with invalidate";
    return text;
}

std::string name_with_stand_in(const Address& recorded, const Gid& live) {
    return to_string(recorded) + (recorded == Address{live} ? "" : " (as " + to_string(live) + ")");
}

/// The first column of a line. It is empty if there is only one client.
class ClientColumn {
public:
    explicit ClientColumn(std::span<const Address> clients) {
        if (clients.size() == 1) return;
        for (const Address& client : clients)
            width_ = std::max(width_, names_.emplace_back(to_string(client)).size() + 2);
    }

    std::string cell(std::string_view text) const { return width_ == 0 ? "" : fmt::format("{:<{}}", text, width_); }

    std::string operator()(std::optional<replay::ClientId> client) const {
        return client && width_ > 0 ? cell(names_.at(raw(*client))) : cell("");
    }

private:
    std::vector<std::string> names_;
    std::size_t width_ = 0;
};

void print_heading(const ReplayReport& report) {
    fmt::print("Playing {} against {}, which replaces {}.\n",
               report.as.size() > 1 ? counted(report.as.size(), "client")
                                    : name_with_stand_in(report.as.front(), report.hosts.ours.address),
               report.against, name_with_stand_in(report.with, report.hosts.peer.address));
    for (std::size_t id = 0; id < report.plan.groups.size(); ++id)
        fmt::print("  multicast group {}\n",
                   name_with_stand_in(Address{report.plan.groups[id]}, report.hosts.groups.at(id)));
    for (const replay::SideChannel& it : report.plan.side_channels)
        fmt::print("  frame {}: the TCP connection to port {} is the programs' side channel\n", it.frame, it.port);
    for (const replay::LeftOutTcp& it : report.plan.left_out_tcp) {
        if (!report.result) print_paragraph(explain(it), 2);
    }
    for (const replay::Remark& remark : report.remarks.all()) {
        const std::string where = remark.frame != 0 ? frames_from(remark.frame, remark.count) + ": " : "";
        const std::string how_many =
            remark.frame == 0 && remark.count > 1 ? fmt::format(" ({})", counted(remark.count, "packet")) : "";
        print_paragraph(fmt::format("{}{}{}", where, remark.text, how_many), 2);
    }
    fmt::print("\n");
}

void print_plan(const replay::Plan& plan, const ClientColumn& client) {
    fmt::print("{}\n", paint(fmt::format("frame  channel  {}step", client.cell("client")), Colour::bold));
    std::uint64_t steps = 0;
    for_each_step(plan, [&](const replay::Step& step) {
        fmt::print("{:>5}  {:>7}  {}{}\n", step.frame, raw(step.channel), client(client_of(step, plan)),
                   describe(step));
        ++steps;
    });
    fmt::print("\n{} on {}; nothing was sent.\n", counted(steps, "step"),
               counted(plan.channels.size() + plan.side_channels.size(), "channel"));
}

void print_divergences(std::span<const replay::Divergence> divergences, std::span<const Address> clients, bool all) {
    const auto shown = divergences.first(all ? divergences.size() : std::min(divergences.size(), listed_lines));
    for (const replay::Divergence& divergence : shown) {
        const std::string client =
            clients.size() > 1 && divergence.client ? ", for " + to_string(clients[raw(*divergence.client)]) : "";
        fmt::print("{} at frame {}{}\n  expected  {}\n  got       {}\n\n", paint("Divergence", Colour::red),
                   divergence.frame, client, divergence.expected, divergence.got);
    }
    if (shown.size() < divergences.size())
        fmt::print("... and {}; --all lists them\n\n", counted(divergences.size() - shown.size(), "more divergence"));
}

void print_application(const replay::Application& application) {
    const auto status = application.exit_status;
    std::string end = status ? fmt::format("ended with status {}", *status) : "was still running";
    if (application.fault) end += fmt::format(" ({})", *application.fault);
    fmt::print("{} {}{}\n", paint(fmt::format("'{}'", application.command), Colour::bold),
               status.value_or(0) != 0 ? paint(end, Colour::red) : end,
               application.output.empty() ? "" : ", and wrote");
    std::istringstream lines{application.output};
    for (std::string line; std::getline(lines, line);) fmt::print("  {}\n", line);
    fmt::print("\n");
}

/// Those that have failed come first.
void print_clients(const ReplayReport& report, const replay::Result& result, bool all) {
    constexpr std::size_t listed_clients = 64;
    std::vector<std::pair<replay::ClientId, std::string>> clients;
    std::size_t width = 0;
    for (const Address& recorded : report.as) {
        const auto id = static_cast<replay::ClientId>(clients.size());
        clients.emplace_back(id, name_with_stand_in(recorded, report.hosts.client(id).address));
        width = std::max(width, clients.back().second.size());
    }
    std::ranges::stable_partition(clients,
                                  [&](const auto& it) { return result.clients.at(raw(it.first)).failure.has_value(); });
    const std::size_t shown = all ? clients.size() : std::min(clients.size(), listed_clients);
    fmt::print("{}\n", paint(fmt::format("{:<{}}  {:>9}  {:>9}  outcome", "Client", width + 2, "sent", "received"),
                             Colour::bold));
    for (const auto& [id, name] : std::span{clients}.first(shown)) {
        const replay::ClientResult& counts = result.clients.at(raw(id));
        const auto outcome = report.outcome_of(id);
        const std::string word = outcome ? paint(to_string(*outcome), counts.failure ? Colour::red : Colour::green)
                                         : std::string{report.is_raw() ? replay::unchecked.id : replay::unfinished.id};
        fmt::print("  {:<{}}  {:>9}  {:>9}  {}\n", name, width, counts.sent, counts.received, word);
    }
    if (shown < clients.size())
        fmt::print("  ... and {}; --all lists them\n", counted(clients.size() - shown, "more client"));
    fmt::print("\n");
}

void print_cause(std::string_view title, const std::optional<std::string>& cause) {
    if (!cause) return;
    fmt::print("{}\n", paint(title, Colour::bold));
    print_paragraph(*cause, 2);
    fmt::print("\n");
}

void print_outcome(const ReplayReport& report, const replay::Result& result) {
    const bool matched = result.outcome == replay::Outcome::matched;
    const std::string outcome = report.is_raw() && matched
                                    ? std::string{replay::unchecked.id}
                                    : paint(to_string(result.outcome), matched ? Colour::green : Colour::red);
    const bool has_completions =
        report.plan.peer == replay::PeerKind::builtin || report.plan.peer == replay::PeerKind::agent;
    fmt::print(
        "{}: {} sent{}, {} received{}{}\n", outcome, counted(result.sent, "packet"),
        result.repeated > 0
            ? fmt::format(" ({} of them not in the capture, because the peer asked for them again)", result.repeated)
            : "",
        result.received, result.rounds > 1 ? fmt::format(" in {} rounds", result.rounds) : "",
        has_completions && result.rounds == 1 ? ", " + counted(result.completions.size(), "completion") : "");
}

}  // namespace

void print_text(const ReplayReport& report, bool all) {
    print_heading(report);
    const ClientColumn client{report.as};
    const auto client_on = [&](replay::ChannelId id) { return client(report.plan.channels.at(raw(id)).only_client()); };
    if (!report.result) {
        print_plan(report.plan, client);
        return;
    }
    const replay::Result& result = *report.result;
    const auto print_section = all ? print_every_line : print_first_lines;
    print_section("The target's completions", [&](const AddLine& add) {
        // Failures first, so that they are not among the lines left off.
        for (const bool takes_failures : {true, false}) {
            result.completions.for_each([&](const replay::ChannelCompletion& it) {
                const bool comes_first = all || it.completion.status != CompletionStatus::success;
                if (comes_first == takes_failures)
                    add(it.completion.id, client_on(it.channel) + describe(it.completion));
            });
        }
    });
    print_section("The target's events", [&](const AddLine& add) {
        for (const replay::NumberedEvent& it : result.events)
            add(it.frame, client_on(it.event.channel) + describe(it.event));
    });
    print_section("Packets that the target dropped or refused", [&](const AddLine& add) {
        result.refusals.for_each(
            [&](const replay::Refusal& it) { add(it.frame, client(it.client) + std::string{to_string(it.why)}); });
    });
    if (report.application) print_application(*report.application);
    if (report.trouble) print_trouble(*report.trouble);
    print_divergences(result.divergences, report.as, all);
    print_cause("The order of the packets", report.ordering_cause);
    print_cause("The side channel", report.side_channel_cause);
    if (report.as.size() > 1) print_clients(report, result, all);
    print_outcome(report, result);
}

}  // namespace rdmascope::cli
