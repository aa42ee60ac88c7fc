#include "engine/timeline/timeline.hpp"

#include <fmt/format.h>

#include <bit>
#include <ranges>

#include "engine/analysis/figures.hpp"

namespace rdmascope {

static_assert(sizeof(Record) == 40);

std::string name_of(const Record& record) {
    if (record.kind == Record::Kind::other) return "not RDMA";
    if (record.kind == Record::Kind::pause) return "pause";
    if (!record.has_bth) return "cut within its BTH";
    if (const auto kind = static_cast<CmKind>(record.detail);
        record.is_cm() && kind >= CmKind::req && kind <= CmKind::spr) {
        return fmt::format("CM {}{}", to_string(kind),
                           kind == CmKind::rej ? ", " + describe(static_cast<RejectReason>(record.length)) : "");
    }
    if (record.is_mad)
        return fmt::format("MAD, class {:#04x}, method {:#04x}", record.detail >> 24, record.detail >> 16 & 0xFF);
    const OpcodeInfo& opcode = record.opcode();
    if (opcode.operation == Operation::acknowledge && record.has_aeth) return to_string(record.syndrome());
    const std::string name = to_string(record.code);
    return name.starts_with("RC ") ? name.substr(3) : name;
}

std::string size_of(const Record& record) {
    const bool has_size = record.has_bth && !record.is_mad &&
                          (record.opcode().has_payload || record.opcode().operation == Operation::read);
    return has_size ? counted(record.length, "byte") : "";
}

std::string_view fate_of(const Record& record) {
    if (record.kind == Record::Kind::mirror_copy) return "mirror copy";
    if (record.is_lost) return record.is_malformed ? "dropped" : "lost";
    if (record.is_unanswered) return record.is_resend ? "resent, unanswered" : "unanswered";
    if (record.is_resend) return "resent";
    return record.has_congestion_mark ? "ECN mark" : "";
}

std::span<const std::uint32_t> Timeline::frames_of(ConnectionId id) const {
    const std::size_t start = connection_starts.at(raw(id));
    return std::span{frames_by_connection}.subspan(start, connection_starts.at(raw(id) + 1) - start);
}

std::span<const Finding> Timeline::findings_on(FrameNumber frame) const {
    const auto found = std::ranges::equal_range(findings, frame, {}, &Finding::frame);
    return {found.begin(), found.end()};
}

FrameNumber Timeline::next_finding(FrameNumber from, bool forward) const {
    FrameNumber frame = from == 0 && !forward ? records.size() + 1 : from;
    do {
        frame = forward ? frame + 1 : frame - 1;
    } while (has(frame) && (*this)[frame].alarm == Alarm::none);
    return has(frame) ? frame : 0;
}

BitRange offending_bits(const Finding& finding, const Frame& frame) {
    if (const auto& icrc = finding.icrc; icrc && icrc->cause == IcrcCause::flipped_bit)
        return {icrc->place.offset * 8 + static_cast<std::size_t>(std::countl_zero(icrc->bit)), 1};
    const BitRange bytes = BitRange::of(finding.place);
    for (const Section& section : dissect(frame)) {
        // Of several fields with that value, the reserved one comes last.
        for (const ShownField& field : std::views::reverse(section.fields)) {
            const FieldInfo layout = field.layout();
            if (layout.within(0) == finding.place && layout.bits <= 64 &&
                finding.seen == static_cast<std::int64_t>(layout.load(frame.bytes)))
                return field.bits;
        }
    }
    return bytes;
}

}  // namespace rdmascope
