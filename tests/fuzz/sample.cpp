#include "tests/fuzz/sample.hpp"

#include <array>
#include <utility>

namespace rdmascope::fuzz {
namespace {

constexpr std::size_t file_header_size = 24;
constexpr std::size_t record_header_size = 16;
constexpr std::uint64_t million = 1'000'000;
constexpr std::array<std::uint64_t, 6> link_codes{0, 1, 113, 276, 101, 247};  // in the order of LinkType

std::uint64_t word_at(Bytes bytes, std::size_t index) {
    return load_le(clip(bytes, 4 * index, 4));
}

void append_words(ByteVector& to, std::initializer_list<std::uint64_t> words) {
    for (const std::uint64_t word : words) {
        to.resize(to.size() + 4);
        store_le(MutableBytes{to}.last(4), word);
    }
}

}  // namespace

Sample Sample::from(Bytes pcap) {
    Sample sample{.choices = static_cast<std::uint32_t>(word_at(pcap, 2))};
    const auto* const code = std::ranges::find(link_codes.begin() + 1, link_codes.end(), word_at(pcap, 5));
    if (code != link_codes.end()) sample.link = static_cast<LinkType>(code - link_codes.begin());

    for (Bytes rest = clip(pcap, file_header_size); rest.size() >= record_header_size + word_at(rest, 2);) {
        const std::size_t size = word_at(rest, 2);
        sample.frames.push_back(
            {.time = std::chrono::seconds{word_at(rest, 0)} + std::chrono::microseconds{word_at(rest, 1) % million},
             .link = sample.link,
             .bytes = to_vector(rest.subspan(record_header_size, size)),
             .cut_off = std::max(word_at(rest, 3), size) - size});
        rest = rest.subspan(record_header_size + size);
    }
    return sample;
}

ByteVector Sample::to_pcap(std::size_t max_bytes) const {
    ByteVector pcap;
    append_words(pcap, {0xA1B2C3D4, 0x00040002, choices, 0, 262144, link_codes.at(raw(link))});
    for (const StoredFrame& frame : frames) {
        const std::size_t size = frame.bytes.size();
        if (pcap.size() + record_header_size + size > max_bytes) break;
        const auto microseconds = static_cast<std::uint64_t>(frame.time.count() / 1000);
        append_words(pcap, {microseconds / million, microseconds % million, size, size + frame.cut_off});
        append(pcap, frame.bytes);
    }
    pcap.resize(std::min(pcap.size(), max_bytes));
    return pcap;
}

std::vector<Frame> Sample::numbered_frames() const {
    std::vector<Frame> numbered;
    for (const StoredFrame& frame : frames) {
        numbered.push_back(frame.view());
        numbered.back().number = numbered.size();
    }
    return numbered;
}

std::uint32_t Sample::choose(unsigned bits) {
    return std::exchange(choices, choices >> bits) & ((1U << bits) - 1);
}

AnalysisOptions Sample::choose_analysis() {
    AnalysisOptions options;
    if (const std::uint32_t mtu = choose(2); mtu != 0)
        options.path_mtu = std::array{PathMtu::mtu256, PathMtu::mtu1024, PathMtu::mtu4096}.at(mtu - 1);
    if (choose(1) != 0) options.ud_receive_size = 256;
    if (choose(1) != 0) options.link_speed = 25e9;
    return options;
}

}  // namespace rdmascope::fuzz
