#include "engine/wire/editing/injector.hpp"

#include "engine/wire/editing/seal.hpp"

namespace rdmascope {
namespace {

constexpr Duration duplicate_lag = std::chrono::microseconds{1};

bool admits(const Choice::Ranges& ranges, std::uint64_t number) {
    const auto holds_it = [&](const auto& range) { return number >= range.first && number <= range.second; };
    return ranges.empty() || std::ranges::any_of(ranges, holds_it);
}

/// It counts the frame towards `every` and `places`.
bool chooses(Fault& fault, const Frame& frame, std::span<const Section> sections) {
    const Choice& choice = fault.choice;
    const auto holds = [&](const auto& wanted) {
        const auto place = wanted.first.place_in(sections);
        return place && place->load(frame.bytes) == wanted.second;
    };
    const bool can_take_it = fault.kind != Fault::Kind::set || fault.field.place_in(sections);
    if (!can_take_it || !admits(choice.frames, frame.number) || !std::ranges::all_of(choice.values, holds))
        return false;
    ++fault.candidates;
    return fault.candidates % choice.every == 0 && admits(choice.places, fault.candidates);
}

/// As a switch does: in the IP header if there is one, and else in the BTH.
void mark_congestion(MutableBytes frame, const Packet& packet) {
    constexpr std::uint8_t experienced = 3;
    const auto marked = static_cast<std::uint8_t>(packet.traffic_class | experienced);
    if (packet.framing == Framing::roce_v2_ipv4) {
        Editor<Ipv4>{frame, packet.network_at}.set(Ipv4::traffic_class, marked);
    } else if (!packet.is_infiniband()) {
        Editor<Grh>{frame, packet.network_at}.set(Grh::traffic_class, marked);
    } else if (packet.has_bth) {
        Editor<Bth>{frame, packet.bth_at}.set(Bth::fecn, true);
    }
}

/// A bit of the payload, and without one of the ICRC.
void corrupt(MutableBytes frame, const Packet& packet) {
    const std::size_t at =
        packet.payload().empty() ? packet.end - 1 : packet.payload_at() + packet.payload().size() / 2;
    frame[std::min(at, frame.size() - 1)] ^= 1;
}

}  // namespace

std::vector<DelayedFrame> Injector::apply(const Frame& frame) {
    if (is_cut_) return {};
    DelayedFrame edited{.bytes = to_vector(frame.bytes)};
    const auto packet = faults_.empty() ? std::nullopt : decode(frame);
    if (!packet) return {std::move(edited)};
    const bool names_fields = std::ranges::any_of(
        faults_, [](const Fault& it) { return it.kind == Fault::Kind::set || !it.choice.values.empty(); });
    const std::vector<Section> sections = names_fields ? dissect(frame) : std::vector<Section>{};

    std::size_t copies = 1;
    bool is_dropped = false;
    bool is_corrupted = false;
    for (Fault& fault : faults_) {
        if (!chooses(fault, frame, sections)) continue;
        ++fault.hits;
        switch (fault.kind) {
            case Fault::Kind::set: fault.field.place_in(sections).value().store(edited.bytes, fault.value); break;
            case Fault::Kind::mark_congestion: mark_congestion(edited.bytes, *packet); break;
            case Fault::Kind::corrupt: is_corrupted = true; break;
            case Fault::Kind::delay: edited.delay = std::max(edited.delay, fault.delay); break;
            case Fault::Kind::duplicate: ++copies; break;
            case Fault::Kind::drop: is_dropped = true; break;
            case Fault::Kind::cut: is_dropped = is_cut_ = true; break;
        }
    }
    reseal(edited.bytes, *packet, false);
    if (is_corrupted) corrupt(edited.bytes, *packet);
    std::vector<DelayedFrame> frames;
    for (; !is_dropped && frames.size() < copies; edited.delay += duplicate_lag) frames.push_back(edited);
    return frames;
}

}  // namespace rdmascope
