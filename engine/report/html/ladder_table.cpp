#include "engine/report/html/ladder_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/number_format.hpp"

namespace rdmascope::html {
namespace {

constexpr std::size_t max_ladder_rows = 60;

std::string_view colour_of(const PacketRecord& record) {
    return std::array{"faint", "error", "warning", "management", "response", "request"}.at(raw(arrow_kind_of(record)));
}

}  // namespace

LadderTable::LadderTable(const ConnectionPackets& packets, std::span<const FrameNumber> telling_frames)
    : packets_{packets} {
    Ladder ladder{packets};
    std::optional<std::size_t> centre;
    for (const FrameNumber frame : telling_frames) {
        const auto index = packets.index_of(frame);
        if (index) ladder.reveal(*index);
        if (!centre) centre = index;
    }
    const std::span all{ladder.rungs()};
    const std::size_t count = std::min(all.size(), max_ladder_rows);
    const std::size_t row = ladder.row_of(centre.value_or(0));
    const auto shown = all.subspan(std::min(row - std::min(row, count / 2), all.size() - count), count);
    rungs_.assign(shown.begin(), shown.end());
}

std::vector<FrameNumber> LadderTable::frames() const {
    std::vector<FrameNumber> all;
    for (const Rung& rung : rungs_) {
        if (!rung.is_fold()) all.push_back(packets_.frame(rung.first));
    }
    return all;
}

std::string LadderTable::anchor_of(FrameNumber frame) {
    return fmt::format("frame-{}", frame);
}

void LadderTable::write(Element parent) const {
    const Element table = parent.add("div", "scrolls").add("table", "ladder");
    const Element heading = table.add("thead").add("tr");
    heading.add("th", "number").text("Frame");
    heading.add("th", "number").text("Seconds");
    const Element ends = heading.add("th", "ends").add("div");
    for (const ConnectionEnd& end : packets_.summary().ends) ends.add("span").text(to_string(end));
    heading.add("th");

    const Element body = table.add("tbody");
    for (const Rung& rung : rungs_) {
        const Element row = body.add("tr");
        row.add("td", "number faint").text(std::to_string(packets_.frame(rung.first)));
        row.add("td", "number faint").text(packets_.timeline().seconds_at(packets_[rung.first].time));
        if (rung.is_fold()) {
            row.add("td", "wire").add("div", "fold").text(describe(rung));
            row.add("td", "faint").text(rung.alarms > 0 ? fmt::format("findings on {} of them", rung.alarms) : "");
        } else {
            write_packet(row.set("id", anchor_of(packets_.frame(rung.first))), rung.first);
        }
    }

    const std::size_t first = rungs_.front().first;
    const std::size_t end = std::size_t{rungs_.back().first} + rungs_.back().count;
    if (end - first == packets_.size()) return;
    parent.add("p", "faint")
        .text(
            fmt::format("The ladder shows packets {} to {} of the connection's {}.", first + 1, end, packets_.size()));
}

void LadderTable::write_packet(Element row, std::size_t index) const {
    const PacketRecord& record = packets_[index];
    const bool is_again = record.is_retransmission || record.kind == PacketRecord::Kind::mirror_copy;
    std::string label = packets_.name(index);
    if (record.has_bth && record.opcode().is_connected()) label += fmt::format(", PSN {}", record.psn().value());
    if (const std::string size = size_of(record); !size.empty()) label += ", " + size;
    row.add("td", "wire")
        .add("div", fmt::format("arrow {}{}{}{}", colour_of(record), record.is_from_initiator ? "" : " back",
                                is_again ? " again" : "", record.is_lost() ? " lost" : ""))
        .text(label);

    std::vector<std::string> notes;
    if (!fate_of(record).empty()) notes.emplace_back(fate_of(record));
    if (const std::int64_t missing = packets_.gap_before(index))
        notes.push_back(fmt::format("after a gap of {}", missing));
    if (const auto wait = packets_.long_wait(index)) notes.push_back("long wait: " + show_time(*wait));
    for (const Finding& finding : packets_.timeline().findings_on(packets_.frame(index)))
        notes.push_back(fmt::format("{}: {}", to_string(finding.severity), finding.rule->id));
    row.add("td", colour_of(record)).text(fmt::format("{}", fmt::join(notes, ", ")));
}

}  // namespace rdmascope::html
