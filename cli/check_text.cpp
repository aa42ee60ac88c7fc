#include <fmt/format.h>

#include <map>
#include <set>

#include "cli/check_report.hpp"
#include "cli/terminal.hpp"
#include "engine/analysis/counted.hpp"

namespace rdmascope::cli {
namespace {

constexpr std::size_t listed_frames = 8;
constexpr std::size_t listed_connections = 4;
constexpr std::size_t listed_healthy = 40;

Colour colour_of(Severity severity) {
    return std::array{Colour::cyan, Colour::yellow, Colour::red}.at(raw(severity));
}

Colour colour_of(Verdict verdict) {
    if (verdict == Verdict::healthy) return Colour::green;
    return verdict <= Verdict::unanswered ? Colour::red : Colour::yellow;
}

/// Findings of one rule that have the same thing to say.
struct Fold {
    Finding first;
    std::uint64_t count = 0;
    std::vector<FrameNumber> frames;
    std::set<std::uint32_t> connections;

    void add(const Finding& finding) {
        if (count++ == 0) first = finding;
        if (frames.size() < listed_frames) frames.push_back(finding.frame);
        if (finding.connection) connections.insert(raw(*finding.connection));
    }
};

void print_fold(const Fold& fold) {
    const Finding& first = fold.first;
    std::string where = fmt::format("frame {}", first.frame);
    if (fold.count > 1)
        where = fmt::format("{} times: frames {}{}", fold.count, fmt::join(fold.frames, ", "),
                            fold.count > fold.frames.size() ? ", ..." : "");
    if (fold.connections.size() > listed_connections) {
        where += fmt::format("; {} connections", fold.connections.size());
    } else if (!fold.connections.empty()) {
        where +=
            fmt::format("; connection{} {}", fold.connections.size() > 1 ? "s" : "", fmt::join(fold.connections, ", "));
    }
    fmt::print("{} {} ({})\n", paint(fmt::format("{}:", to_string(first.severity)), colour_of(first.severity)),
               paint(first.rule->id, Colour::bold), where);
    print_paragraph((fold.count > 1 ? fmt::format("Frame {}: ", first.frame) : "") + message_of(first), 4);
}

void print_icrc_input(const PacketDetails& packet) {
    constexpr std::size_t per_line = 16;
    fmt::print("    The ICRC is the CRC-32 of these {} bytes; * marks those with bits forced to 1.\n",
               packet.icrc_input.size());
    for (std::size_t at = 0; at < packet.icrc_input.size(); ++at) {
        const bool is_masked =
            std::ranges::any_of(packet.masked, [&](ByteRange range) { return at - range.offset < range.size; });
        const std::string digits = fmt::format("{:02x}", packet.icrc_input[at]);
        const bool ends_line = (at + 1) % per_line == 0 || at + 1 == packet.icrc_input.size();
        if (at % per_line == 0) fmt::print("    {:04x}  ", at);
        fmt::print("{}{}", is_masked ? paint(digits + "*", Colour::cyan) : digits + (ends_line ? "" : " "),
                   ends_line ? "\n" : " ");
    }
}

void print_packet(const PacketDetails& packet) {
    fmt::print("frame {}: {}\n", packet.frame, packet.description);
    if (!packet.icrc_input.empty()) print_icrc_input(packet);
    if (packet.expected_icrc) {
        std::array<Byte, icrc_size> bytes{};
        store_be(bytes, *packet.expected_icrc);
        const std::string_view status =
            std::array{"is missing; it would be", "is right:", "is wrong; it should be"}.at(raw(packet.icrc));
        fmt::print("    The ICRC {} {:02x} on the wire.\n", status, fmt::join(bytes, " "));
    }
    fmt::print("\n");
}

void print_connections(std::vector<ConnectionSummary> connections, bool all) {
    std::ranges::stable_sort(connections, {}, &ConnectionSummary::verdict);
    const auto healthy =
        static_cast<std::size_t>(std::ranges::count(connections, Verdict::healthy, &ConnectionSummary::verdict));
    const std::size_t hidden = all ? 0 : healthy - std::min(healthy, listed_healthy);
    connections.resize(connections.size() - hidden);

    using Row = std::array<std::string, 5>;
    std::vector<Row> rows;
    std::array<std::size_t, 5> widths{};
    for (const ConnectionSummary& connection : connections) {
        const bool is_one_way = connection.service == Service::ud && !connection.cm.seen;
        rows.push_back({std::to_string(raw(connection.id)), std::string{to_string(connection.service)},
                        fmt::format("{} {} {}", to_string(connection.ends[0]), is_one_way ? "->" : "<->",
                                    to_string(connection.ends[1])),
                        counted(connection.packets, "packet"),
                        connection.path_mtu ? fmt::format("MTU {}  ", bytes_in(*connection.path_mtu)) : ""});
        for (std::size_t column = 0; column < widths.size(); ++column)
            widths[column] = std::max(widths[column], rows.back()[column].size());
    }
    for (std::size_t i = 0; i < rows.size(); ++i) {
        const ConnectionSummary& connection = connections[i];
        const Row& row = rows[i];
        const bool has_news = connection.verdict != Verdict::healthy || connection.coverage < 1;
        fmt::print("connection {:<{}}  {:<{}}  {:<{}}  {:>{}}  {:<{}}{}{}\n", row[0], widths[0], row[1], widths[1],
                   row[2], widths[2], row[3], widths[3], row[4], widths[4],
                   paint(to_string(connection.verdict), colour_of(connection.verdict)),
                   has_news ? ": " + describe(connection) : "");
    }
    if (hidden > 0) fmt::print("... and {}; --all lists them\n", counted(hidden, "more healthy connection"));
    if (!rows.empty()) fmt::print("\n");
}

class TextReport final : public CheckReport {
public:
    explicit TextReport(bool all) : all_{all} {}

    void add(const Finding& finding) override {
        ++counts_.at(raw(finding.severity));
        if (all_) {
            Fold single;
            single.add(finding);
            print_fold(single);
        } else {
            folds_[{finding.severity, finding.rule->id, finding.subject, kind_of(finding)}].add(finding);
        }
    }

    void finish(const Analyser& analyser, std::span<const PacketDetails> packets) override {
        std::ranges::for_each(packets, print_packet);
        std::vector<const Fold*> folds;
        folds.reserve(folds_.size());
        for (const auto& entry : folds_) folds.push_back(&entry.second);
        std::ranges::stable_sort(
            folds, {}, [](const Fold* fold) { return std::pair{-raw(fold->first.severity), fold->first.frame}; });
        for (const Fold* fold : folds) print_fold(*fold);
        if (counts_ != Counts{}) fmt::print("\n");

        const std::vector<ConnectionSummary> connections = analyser.connections();
        if (packets.empty()) print_connections(connections, all_);
        print_totals(analyser.totals(), connections.size());
    }

private:
    using Counts = std::array<std::uint64_t, 3>;

    /// Findings that differ in their cause are not repeats.
    static std::int64_t kind_of(const Finding& finding) {
        if (finding.icrc) return raw(finding.icrc->cause);
        return finding.rule->seen_is_a_code ? finding.seen.value_or(0) : 0;
    }

    void print_totals(const Totals& totals, std::size_t connections) const {
        std::vector<std::string> asides;
        if (totals.mirror_copies > 0) asides.push_back(fmt::format("{} more as mirror copies", totals.mirror_copies));
        if (totals.cut_packets > 0)
            asides.push_back(fmt::format("{} cut short, without an ICRC check", totals.cut_packets));
        if (totals.opaque_packets > 0)
            asides.push_back(fmt::format("{} of RD, DC or vendor opcodes, with framing and ICRC checks only",
                                         totals.opaque_packets));
        const std::string findings = counts_ == Counts{}
                                         ? "no findings"
                                         : fmt::format("{}, {}, {}", counted(counts_[raw(Severity::error)], "error"),
                                                       counted(counts_[raw(Severity::warning)], "warning"),
                                                       counted(counts_[raw(Severity::note)], "note"));
        fmt::print("{}, {}{}, {}: {}\n", counted(totals.frames, "frame"), counted(totals.rdma_packets, "RDMA packet"),
                   asides.empty() ? "" : fmt::format(" ({})", fmt::join(asides, "; ")),
                   counted(connections, "connection"), findings);
        if (counts_ != Counts{})
            fmt::print("{}\n", paint("'rdmascope explain RULE' says more about a rule.", Colour::dim));
    }

    bool all_;
    Counts counts_{};
    std::map<std::tuple<Severity, std::string_view, std::string_view, std::int64_t>, Fold> folds_;
};

}  // namespace

std::unique_ptr<CheckReport> make_text_report(bool all) {
    return std::make_unique<TextReport>(all);
}

}  // namespace rdmascope::cli
