#include "tests/fuzz/mutator.hpp"

#include "engine/wire/dissect.hpp"
#include "engine/wire/editing/seal.hpp"
#include "engine/wire/headers.hpp"

namespace rdmascope::fuzz {
namespace {

class Mutator {
public:
    Mutator(Sample& sample, std::minstd_rand& random, MutateBytes mutate_bytes)
        : sample_{sample}, random_{random}, mutate_bytes_{mutate_bytes} {}

    void change_once() {
        auto& frames = sample_.frames;
        if (frames.empty()) frames.push_back({.link = sample_.link, .bytes = ByteVector(64)});
        const auto chosen = frames.begin() + static_cast<std::ptrdiff_t>(below(frames.size()));
        const auto run_end = chosen + 1 +
                             static_cast<std::ptrdiff_t>(
                                 below(std::min<std::size_t>(8, static_cast<std::size_t>(frames.end() - chosen))));
        switch (below(16)) {
            case 0: frames.erase(chosen, run_end); break;
            case 1: repeat({chosen, run_end}); break;
            case 2: std::rotate(chosen, chosen + 1, run_end); break;
            case 3: shift({chosen, frames.end()}); break;
            case 4: sample_.choices ^= 1U << below(16); break;
            case 5: cut(*chosen); break;
            case 6: change_bytes(chosen->bytes); break;
            case 7:
            case 8: rebuild(*chosen); break;
            default: change_field(*chosen); break;
        }
    }

private:
    std::size_t below(std::size_t bound) { return random_() % bound; }

    /// From a microsecond to years.
    Duration any_duration() { return std::chrono::microseconds{std::int64_t{1} << below(below(8) == 0 ? 48 : 26)}; }

    void repeat(std::vector<StoredFrame> run) {
        auto& frames = sample_.frames;
        const std::size_t at = below(frames.size() + 1);
        const Duration later = frames[at - std::min<std::size_t>(at, 1)].time - run.front().time + any_duration();
        for (StoredFrame& frame : run) frame.time = std::max(frame.time + later, Time{});
        frames.insert(frames.begin() + static_cast<std::ptrdiff_t>(at), run.begin(), run.end());
    }

    void shift(std::span<StoredFrame> frames) {
        const Duration by = below(4) == 0 ? -any_duration() : any_duration();
        for (StoredFrame& frame : frames) frame.time = std::max(frame.time + by, Time{});
    }

    void cut(StoredFrame& frame) {
        const std::size_t kept = below(std::min<std::size_t>(frame.bytes.size(), 200) + 1);
        if (below(4) != 0) frame.cut_off += frame.bytes.size() - kept;
        frame.bytes.resize(kept);
    }

    void change_bytes(ByteVector& bytes) {
        const std::size_t size = bytes.size();
        bytes.resize(size + 64);
        bytes.resize(mutate_bytes_(bytes.data(), size, bytes.size()));
    }

    /// Another opcode or payload size, in an envelope that fits it.
    void rebuild(StoredFrame& frame) {
        const auto packet = decode(frame.view());
        if (!packet || !packet->is_roce_v2()) return;
        Headers headers = read_headers(packet->transport());
        ByteVector payload = to_vector(packet->payload());
        if (below(2) == 0) headers.opcode = static_cast<Opcode>(below(2) == 0 ? below(32) : below(256));
        if (below(2) == 0) payload.resize(below(2) == 0 ? below(300) : std::size_t{256} << below(5));
        if (!info(headers.opcode).has_payload) payload.clear();
        frame.bytes = build_frame(packet->envelope(), build_transport(headers, payload));
        frame.link = LinkType::ethernet;
    }

    void change_field(StoredFrame& frame) {
        const StoredFrame before = frame;
        const std::vector<Section> sections = dissect(before.view());
        if (sections.empty()) return;
        // Of two, the inner one: that is where most of the protocol is.
        const Section& section = sections[std::max(below(sections.size()), below(sections.size()))];
        const FieldInfo field =
            (section.fields.empty() ? section : section.fields[below(section.fields.size())]).layout();
        const ByteRange place = field.within(0);
        if (place.size == 0 || place.offset + place.size > frame.bytes.size()) return;

        const MutableBytes bytes = MutableBytes{frame.bytes}.subspan(place.offset, place.size);
        if (const std::size_t way = below(8); way < 3 && bytes.size() <= 8) {
            store_be(bytes, load_be(bytes) + below(9) - 4);
        } else if (way == 3) {
            std::ranges::fill(bytes, below(2) == 0 ? 0 : 0xFF);
        } else {
            mutate_bytes_(bytes.data(), bytes.size(), bytes.size());
        }
        if (const auto packet = decode(before.view()); packet && below(16) != 0) reseal(frame.bytes, *packet, true);
    }

    Sample& sample_;
    std::minstd_rand& random_;
    MutateBytes mutate_bytes_;
};

}  // namespace

void mutate(Sample& sample, std::minstd_rand& random, MutateBytes mutate_bytes) {
    Mutator{sample, random, mutate_bytes}.change_once();
}

Sample cross(const Sample& one, const Sample& other, std::minstd_rand& random) {
    if (one.frames.empty() || other.frames.empty()) return one;
    Sample both = one;
    const Time start = one.frames[random() % one.frames.size()].time;
    for (StoredFrame frame : other.frames) {
        frame.time = std::max(start + (frame.time - other.frames.front().time), Time{});
        both.frames.push_back(std::move(frame));
    }
    if (random() % 2 == 0) std::ranges::stable_sort(both.frames, {}, &StoredFrame::time);
    return both;
}

}  // namespace rdmascope::fuzz
