#include "replay/shrink/shrinker.hpp"

#include "engine/wire/editing/mapper.hpp"

namespace rdmascope::replay {
namespace {

/// Not a CRC: behind a right ICRC, that is the same for every payload.
std::uint64_t digest_of(const Sample& sample) {
    constexpr std::uint64_t fnv_prime = 0x100000001B3;
    std::uint64_t digest = 0;
    for (const SampleFrame& frame : sample) {
        digest = (digest ^ frame.original) * fnv_prime;
        for (const Byte byte : frame.bytes) digest = (digest ^ byte) * fnv_prime;
    }
    return digest;
}

}  // namespace

void Shrinker::run() {
    tried_.insert(digest_of(best_));
    for (bool has_shrunk = true; has_shrunk;) {
        has_shrunk = false;
        for (const Grain grain : {Grain::connections, Grain::messages, Grain::middles, Grain::packets})
            has_shrunk |= cut_at(grain);
    }
    blank_payloads();
}

/// Tries runs of cuts, first half of all and at last each alone. Later ones go first: what follows a fault is idle.
bool Shrinker::cut_at(Grain grain) {
    const Sample whole = best_;
    const Trace trace = read_(whole);
    const Cutter cutter{whole, trace};
    const std::vector<Cut> cuts = cutter.cuts(grain);
    std::vector<const Cut*> made;
    std::vector<const Cut*> open;
    open.reserve(cuts.size());
    for (const Cut& cut : cuts) open.push_back(&cut);

    for (std::size_t run = open.size(); !open.empty(); run = (std::min(run, open.size()) + 1) / 2) {
        for (std::size_t end = open.size(); end > 0; end -= std::min(end, run)) {
            const auto last = open.begin() + static_cast<std::ptrdiff_t>(end);
            const auto first = last - static_cast<std::ptrdiff_t>(std::min(end, run));
            std::vector<const Cut*> wanted = made;
            wanted.insert(wanted.end(), first, last);
            if (!keep_if_it_shows(cutter.without(wanted))) continue;
            made = std::move(wanted);
            open.erase(first, last);
        }
        if (run == 1) break;
    }
    return !made.empty();
}

bool Shrinker::keep_if_it_shows(Sample candidate) {
    if (candidate.empty() || !tried_.insert(digest_of(candidate)).second || !still_shows_(candidate)) return false;
    best_ = std::move(candidate);
    return true;
}

/// Data that does not matter is nobody's business in a bug report.
void Shrinker::blank_payloads() {
    Mapper mapper{{.blanks_payloads = true}};
    Sample blank = best_;
    for (SampleFrame& frame : blank) {
        if (const auto mapped = mapper.apply(frame.view(frame.original))) frame.bytes = to_vector(mapped->bytes);
    }
    keep_if_it_shows(std::move(blank));
}

}  // namespace rdmascope::replay
