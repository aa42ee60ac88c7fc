#include "replay/shrink/sample.hpp"

#include <ranges>

#include "engine/wire/editing/seal.hpp"

namespace rdmascope::replay {
namespace {

/// What the cuts take out of one sequence, summed up to each one's end.
class Gaps {
public:
    struct Shift {
        RelativePsn psns = 0;
        std::uint32_t messages = 0;
        bool is_within = false;
    };

    void add(const Cut& cut) { by_first_[cut.first] = {&cut, {}}; }

    void sum_up() {
        Shift sum;
        for (auto& [first, entry] : by_first_) {
            sum.psns += entry.first->end - first;
            sum.messages += entry.first->is_message ? 1 : 0;
            entry.second = sum;
        }
    }

    /// A PSN within a gap moves to the last one before that.
    Shift at(RelativePsn psn) const {
        const auto behind = by_first_.upper_bound(psn);
        if (behind == by_first_.begin()) return {};
        const auto& [cut, sum] = std::prev(behind)->second;
        if (psn >= cut->end) return sum;
        const bool is_counted = !cut->is_message || psn + 1 == cut->end;
        return {sum.psns - (cut->end - psn - 1), sum.messages - (is_counted ? 0 : 1), true};
    }

private:
    std::map<RelativePsn, std::pair<const Cut*, Shift>> by_first_;
};

void renumber(SampleFrame& frame, const Gaps::Shift& shift, std::uint32_t shorter_by) {
    const SampleFrame original = frame;
    const auto packet = decode(original.view(0));
    if (!packet || !packet->has_bth) return;
    Editor<Bth>{frame.bytes, packet->bth_at}.set(Bth::psn, packet->psn - shift.psns);
    if (const auto msn = packet->get(Aeth::msn))
        Editor<Aeth>{frame.bytes, packet->bth_at + packet->opcode.offset_of<Aeth>()}.set(Aeth::msn,
                                                                                         *msn - shift.messages);
    if (const auto length = packet->get(Reth::length))
        Editor<Reth>{frame.bytes, packet->bth_at + packet->opcode.offset_of<Reth>()}.set(Reth::length,
                                                                                         *length - shorter_by);
    reseal(frame.bytes, *packet, false);
}

}  // namespace

Trace trace_of(const Sample& sample, const AnalysisOptions& options, std::optional<Address> ours,
               std::optional<Address> peer) {
    TraceRecorder recorder{ours, peer};
    Analyser analyser{options, recorder};
    for (FrameNumber number = 0; const SampleFrame& frame : sample) analyser.add(frame.view(++number));
    analyser.finish();
    return std::move(recorder).take(analyser);
}

Cutter::Cutter(const Sample& sample, const Trace& trace)
    : sample_{sample}, trace_{trace}, positions_(trace.packets.size()) {
    std::map<SequenceId, std::pair<Psn, RelativePsn>> latest;
    for (std::size_t index = 0; index < trace.packets.size(); ++index) {
        const TracePacket& packet = trace.packets[index];
        const OpcodeInfo& opcode = packet.body.opcode();
        if (!packet.connection || !packet.body.has_bth() || !opcode.is_connected()) continue;
        const SequenceId id{*packet.connection, packet.is_ours != opcode.is_response()};
        const Psn psn = packet.body.headers().psn;
        auto& [wire, relative] = latest.try_emplace(id, psn, 0).first->second;
        relative += psn - std::exchange(wire, psn);
        positions_[index] = {id, relative};
        sequences_[id][relative].push_back(index);
    }
}

std::vector<Cut> Cutter::cuts(Grain grain) const {
    if (grain == Grain::connections) return connections();
    std::vector<Cut> all = grain == Grain::messages ? unsequenced() : std::vector<Cut>{};
    for (const auto& [id, packets] : sequences_) {
        if (grain == Grain::messages) add_messages(id, packets, all);
        if (grain == Grain::middles) add_middles(id, packets, all);
        if (grain == Grain::packets) add_single_packets(packets, all);
    }
    for (std::size_t index = 0; grain == Grain::packets && index < positions_.size(); ++index) {
        if (!positions_[index]) all.push_back({{index}});
    }
    // In the order of the capture, so that halving them halves its time.
    std::ranges::stable_sort(all, {}, [](const Cut& it) { return it.packets.empty() ? 0 : it.packets.front(); });
    return all;
}

std::vector<Cut> Cutter::connections() const {
    std::map<std::optional<ConnectionId>, Cut> by_connection;
    for (std::size_t index = 0; index < trace_.packets.size(); ++index)
        by_connection[trace_.packets[index].connection].packets.push_back(index);
    std::vector<Cut> all;
    all.reserve(by_connection.size());
    for (auto& [id, cut] : by_connection) all.push_back(std::move(cut));
    return all;
}

/// A connection's CM messages, a MAD transaction, or any other packet alone.
std::vector<Cut> Cutter::unsequenced() const {
    std::vector<Cut> all;
    std::map<std::pair<std::optional<ConnectionId>, std::uint64_t>, std::size_t> places;
    for (std::size_t index = 0; index < trace_.packets.size(); ++index) {
        if (positions_[index]) continue;
        const TracePacket& packet = trace_.packets[index];
        std::size_t place = all.size();
        if (const auto message = packet.body.cm()) {
            const bool is_goodbye = message->kind == CmKind::dreq || message->kind == CmKind::drep;
            place = places.try_emplace({packet.connection, is_goodbye}, place).first->second;
        } else if (const auto mad = packet.body.mad()) {
            place = places.try_emplace({std::nullopt, raw((*mad)[MadHeader::tid])}, place).first->second;
        }
        if (place == all.size()) all.emplace_back();
        all[place].packets.push_back(index);
    }
    return all;
}

const OpcodeInfo* Cutter::request_among(std::span<const std::size_t> packets) const {
    const auto found =
        std::ranges::find_if(packets, [&](std::size_t it) { return !trace_.packets[it].body.opcode().is_response(); });
    return found != packets.end() ? &trace_.packets[*found].body.opcode() : nullptr;
}

bool Cutter::is_plain_ack(std::size_t packet) const {
    const Body& body = trace_.packets[packet].body;
    return body.opcode().operation == Operation::acknowledge && body.answer() == Answer::ack;
}

/// PSNs that no request has, between two messages, are a cut of their own: they may be what the target objects to.
void Cutter::add_messages(SequenceId id, const ByPsn& packets, std::vector<Cut>& cuts) const {
    std::optional<Cut> open;
    bool has_ended = true;
    for (const auto& [psn, there] : packets) {
        const OpcodeInfo* request = request_among(there);
        const bool has_data = std::ranges::any_of(there, [&](std::size_t it) {
            const OpcodeInfo& opcode = trace_.packets[it].body.opcode();
            return opcode.operation == Operation::read_response && !opcode.ends_message();
        });
        const bool resumes_read = request != nullptr && request->operation == Operation::read && !has_ended && open &&
                                  request_among(open->packets) == request;
        if (open && (has_ended || (request != nullptr && request->starts_message() && !resumes_read))) {
            const RelativePsn end = open->end;
            cuts.push_back(*std::exchange(open, std::nullopt));
            if (end < psn) cuts.push_back({.sequence = id, .first = end, .end = psn});
        }
        if (!open) open = {.sequence = id, .first = psn, .is_message = request != nullptr};
        open->packets.insert(open->packets.end(), there.begin(), there.end());
        open->end = psn + 1;
        has_ended = !has_data && (request == nullptr || request->ends_message());
    }
    if (open) cuts.push_back(*open);
}

void Cutter::add_middles(SequenceId id, const ByPsn& packets, std::vector<Cut>& cuts) const {
    std::vector<std::size_t> announcers;
    for (const auto& [psn, there] : packets) {
        const auto is_middle = [&](std::size_t it) {
            return trace_.packets[it].body.opcode().position == Position::middle;
        };
        if (const auto middle = std::ranges::find_if(there, is_middle); middle != there.end()) {
            const auto bytes = static_cast<std::uint32_t>(trace_.packets[*middle].body.payload().size());
            cuts.push_back({there, id, psn, psn + 1, false, announcers, bytes});
        } else if (const OpcodeInfo* request = request_among(there); request != nullptr && request->starts_message()) {
            announcers = there;
        }
    }
}

/// A packet that came before, an ACK that a later answer covers, and the requests from some PSN on. None of these
/// leaves a gap among the requests, or one of them without its answer.
void Cutter::add_single_packets(const ByPsn& packets, std::vector<Cut>& cuts) const {
    constexpr int longest_tail = 8;
    Cut tail;
    int tails = 0;
    bool is_covered = false;
    for (const auto& [psn, there] : packets | std::views::reverse) {
        std::array<bool, 2> has_one{};  // request, response
        for (const std::size_t packet : there) {
            const OpcodeInfo& opcode = trace_.packets[packet].body.opcode();
            const bool is_repeat = std::exchange(has_one.at(opcode.is_response() ? 1 : 0), true);
            if (is_repeat || (is_covered && is_plain_ack(packet))) cuts.push_back({{packet}});
            if (tails < longest_tail && opcode.operation != Operation::acknowledge) tail.packets.push_back(packet);
        }
        is_covered |= has_one[1];
        if (has_one[0] && tails++ < longest_tail) cuts.push_back(tail);
    }
}

Sample Cutter::without(std::span<const Cut* const> cuts) const {
    std::vector<bool> is_cut(trace_.packets.size());
    std::map<std::size_t, std::uint32_t> shorter_by;
    std::map<SequenceId, Gaps> gaps;
    for (const Cut* cut : cuts) {
        for (const std::size_t packet : cut->packets) is_cut[packet] = true;
        for (const std::size_t packet : cut->announcers) shorter_by[packet] += cut->bytes;
        if (cut->end > cut->first) gaps[cut->sequence].add(*cut);
    }
    for (auto& [id, of_sequence] : gaps) of_sequence.sum_up();

    Sample rest;
    std::map<SequenceId, std::set<RelativePsn>> unacknowledged;
    for (std::size_t index = 0; index < trace_.packets.size(); ++index) {
        const auto& position = positions_[index];
        const Gaps::Shift shift = position ? gaps[position->sequence].at(position->psn) : Gaps::Shift{};
        bool stays = !is_cut[index];
        if (position) {
            // One ACK may have served an earlier message that stays.
            std::set<RelativePsn>& waiting = unacknowledged[position->sequence];
            const auto behind = waiting.upper_bound(position->psn);
            stays |= shift.is_within && is_plain_ack(index) && behind != waiting.begin();
            if (stays && trace_.packets[index].body.opcode().is_response()) {
                waiting.erase(waiting.begin(), behind);
            } else if (stays) {
                waiting.insert(position->psn);
            }
        }
        if (!stays) continue;
        SampleFrame& frame = rest.emplace_back(sample_[trace_.packets[index].frame - 1]);
        const auto shorter = shorter_by.find(index);
        if (position) renumber(frame, shift, shorter != shorter_by.end() ? shorter->second : 0);
    }
    return rest;
}

}  // namespace rdmascope::replay
