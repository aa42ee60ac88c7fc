#include "replay/planner/stream/stretch.hpp"

#include <queue>

namespace rdmascope::replay {
namespace {

bool is_part_of_recovery(const QpPacket& packet) {
    return packet.fate != Fate::unknown || packet.is_retransmission || packet.starts_retry || !packet.is_valid() ||
           (packet.role == Role::response && packet.body.answer() != Answer::ack);
}

bool closes_connection(const QpPacket& packet) {
    return packet.is_answer(Answer::fatal_nak) || packet.is_cm(CmKind::dreq) || packet.is_cm(CmKind::drep) ||
           packet.is_cm(CmKind::rej);
}

/// The highest cut of that requester's sequence.
std::optional<RelativePsn> find_cut(std::span<const QpPacket> packets, bool requester, bool has_begun, PathMtu mtu) {
    std::optional<RelativePsn> cut;
    std::priority_queue<RelativePsn, std::vector<RelativePsn>, std::greater<>> message_ends;
    RelativePsn highest = INT64_MIN;
    RelativePsn highest_in_recovery = INT64_MIN;
    std::set<RelativePsn> missed_responses;  // the requester may need their next copy before it can go on
    for (const QpPacket& packet : packets) {
        if (!packet.is_in_sequence_of(requester)) continue;
        const bool is_request = packet.role == Role::request;
        const RelativePsn end = packet.psn + (is_request ? packet.body.psns(mtu) : 1);
        highest = std::max(highest, end - 1);
        const bool replaces_response = !is_request && missed_responses.erase(packet.psn) > 0;
        if (!is_request && packet.fate != Fate::unknown) missed_responses.insert(packet.psn);
        if (replaces_response || is_part_of_recovery(packet)) highest_in_recovery = highest;
        has_begun |= is_request;
        if (is_request && packet.opcode().ends_message()) message_ends.push(end);
        if (!packet.settles_psns) continue;

        while (!message_ends.empty() && message_ends.top() < end) message_ends.pop();
        // Responses that come before any request are left out, wherever they are cut.
        const bool ends_message = !has_begun || (!message_ends.empty() && message_ends.top() == end);
        if (ends_message && end > highest_in_recovery) cut = end;
    }
    return cut;
}

/// The first stretch must hold the whole handshake. Data shows that it is over, and so does an RTU.
bool is_past_handshake(const QpTrace& waiting, const StretchEnds& ends) {
    if (!waiting.is_first || ends[0] || ends[1]) return true;
    if (waiting.channel.service == Service::ud) return waiting.packets.back().is_data();
    return waiting.packets.back().is_cm(CmKind::rtu) && std::ranges::none_of(waiting.packets, &QpPacket::is_data);
}

}  // namespace

std::optional<StretchEnds> find_stretch_ends(const QpTrace& waiting, std::array<bool, 2> have_begun) {
    StretchEnds ends;
    if (waiting.is_last) return ends;
    if (waiting.channel.transaction || std::ranges::any_of(waiting.packets, closes_connection)) return std::nullopt;
    // Without a known path MTU, no READ has had a response of several packets.
    const PathMtu mtu = waiting.facts.path_mtu.value_or(PathMtu::mtu4096);
    const bool has_handshake = waiting.is_first && waiting.packets.front().role == Role::cm;
    if (waiting.channel.service != Service::ud)
        ends = {find_cut(waiting.packets, peers, have_begun[0] || has_handshake, mtu),
                find_cut(waiting.packets, ours, have_begun[1] || has_handshake, mtu)};
    return is_past_handshake(waiting, ends) ? std::optional{ends} : std::nullopt;
}

void cut_stretch(QpTrace& stretch, const StretchEnds& ends, std::vector<QpPacket>& later) {
    if (stretch.is_last || stretch.channel.service == Service::ud) return;
    const auto stays = [&](const QpPacket& packet) {
        const auto& end = ends.at(packet.is_in_sequence_of(ours) ? 1 : 0);
        return packet.is_data() && (!end || packet.psn >= *end);
    };
    auto kept = std::ranges::find_if(stretch.packets, stays);
    for (QpPacket& packet : std::span{kept, stretch.packets.end()}) {
        if (stays(packet)) {
            later.push_back(std::move(packet));
        } else {
            *kept++ = std::move(packet);
        }
    }
    stretch.packets.erase(kept, stretch.packets.end());
}

}  // namespace rdmascope::replay
