// Reads pcapng where libwiretap cannot. libpcap is no help there, since it refuses a file that mixes link types.

#include <fmt/format.h>

#include <array>

#include "engine/base/errors.hpp"
#include "engine/capture/backends.hpp"

namespace rdmascope {
namespace {

enum class PcapngBlock : std::uint32_t {
    interface = 1,
    old_packet = 2,
    simple_packet = 3,
    names = 4,
    packet = 6,
    section = 0x0A0D0D0A,
};

struct PcapngInterface {
    std::uint64_t link_code = 0;
    std::uint64_t snap_length = 0;
    std::uint64_t ticks_per_second = 1'000'000;
    std::int64_t offset_seconds = 0;

    /// A damaged file can hold any time, and differences between two must not overflow.
    Time time_of(std::uint64_t ticks) const {
        const std::uint64_t seconds = ticks / ticks_per_second + static_cast<std::uint64_t>(offset_seconds);
        const long double fraction = static_cast<long double>(ticks % ticks_per_second) * std::nano::den;
        return std::chrono::seconds{std::min<std::uint64_t>(seconds, UINT32_MAX)} +
               Duration{static_cast<std::int64_t>(fraction / static_cast<long double>(ticks_per_second))};
    }
};

struct PcapngSection {
    std::int64_t file_offset = 0;
    ByteOrder order = ByteOrder::little;
    std::vector<PcapngInterface> interfaces;

    std::uint64_t number(Bytes bytes, std::size_t at, std::size_t size) const {
        return load(order, clip(bytes, at, size));
    }
};

struct PcapngDamage : InputError {
    explicit PcapngDamage(const std::string& cause, bool is_cut = false) : InputError{cause}, ends_mid_record{is_cut} {}

    bool ends_mid_record;
};

/// The top bit of the option chooses between powers of 10 and of 2.
std::uint64_t ticks_per_second_for(Byte resolution) {
    const std::uint64_t base = (resolution & 0x80) != 0 ? 2 : 10;
    std::uint64_t ticks = 1;
    for (int exponent = resolution & 0x7F; exponent > 0; --exponent) {
        if (__builtin_mul_overflow(ticks, base, &ticks))
            throw PcapngDamage{"an interface's time resolution is too fine"};
    }
    return ticks;
}

PcapngInterface read_interface(Bytes body, const PcapngSection& section) {
    constexpr std::size_t fixed_size = 8;
    constexpr std::uint64_t resolution_option = 9;
    constexpr std::uint64_t offset_option = 14;
    if (body.size() < fixed_size) throw PcapngDamage{"an interface block is too short"};
    PcapngInterface interface{section.number(body, 0, 2), section.number(body, 4, 4)};
    for (Bytes options = body.subspan(fixed_size); !options.empty();) {
        const std::uint64_t code = section.number(options, 0, 2);
        const Bytes value = clip(options, 4, section.number(options, 2, 2));
        if (code == resolution_option && value.size() == 1) interface.ticks_per_second = ticks_per_second_for(value[0]);
        if (code == offset_option) interface.offset_seconds = static_cast<std::int64_t>(section.number(value, 0, 8));
        options = clip(options, 4 + (value.size() + 3) / 4 * 4);
    }
    return interface;
}

/// A record has an IPv4 or IPv6 address, and then one or more names.
void read_name_records(Bytes records, const PcapngSection& section, HostNames& names) {
    constexpr std::uint64_t ipv4_record = 1;
    constexpr std::uint64_t ipv6_record = 2;
    while (const std::uint64_t type = section.number(records, 0, 2)) {
        const Bytes value = clip(records, 4, section.number(records, 2, 2));
        const std::size_t size = type == ipv4_record ? 4 : 16;
        if (type <= ipv6_record && value.size() > size)
            names.add(Address{Gid::from(value.first(size))}, plain_name(value.subspan(size)));
        records = clip(records, 4 + (value.size() + 3) / 4 * 4);
    }
}

Frame read_packet(PcapngBlock type, Bytes body, const PcapngSection& section) {
    const bool is_simple = type == PcapngBlock::simple_packet;
    const std::size_t data_at = is_simple ? 4 : 20;
    const std::uint64_t id = is_simple ? 0 : section.number(body, 0, type == PcapngBlock::packet ? 4 : 2);
    if (id >= section.interfaces.size()) throw PcapngDamage{fmt::format("a packet names the unknown interface {}", id)};
    const PcapngInterface& interface = section.interfaces[id];

    const std::size_t sent = section.number(body, data_at - 4, 4);
    const std::size_t max_size = interface.snap_length != 0 ? interface.snap_length : sent;
    const std::size_t captured = is_simple ? std::min(sent, max_size) : section.number(body, 12, 4);
    if (data_at + captured > body.size()) throw PcapngDamage{"a packet is longer than its block"};
    Frame frame{.link = link_type_of_code(interface.link_code),
                .bytes = body.subspan(data_at, captured),
                .cut_off = sent - std::min(sent, captured)};
    if (!is_simple) frame.time = interface.time_of(section.number(body, 4, 4) << 32 | section.number(body, 8, 4));
    if (interface.link_code == erf_link_type) unwrap_erf(frame);
    return frame;
}

class PcapngReader final : public CaptureReader {
public:
    PcapngReader(CaptureStream stream, int fd) : stream_{std::move(stream)}, fd_{fd} {}

    std::span<const Frame> next_batch() override {
        std::size_t count = 0;
        try {
            while (count < batch_size && !problem() && !is_at_end()) {
                const std::int64_t offset = offset_;
                const auto frame = read_next(buffers_[count]);
                if (!frame) continue;
                frames_[count] = *frame;
                frames_[count].number = ++frames_read_;
                frames_[count++].file_offset = offset;
            }
        } catch (const PcapngDamage& damage) {
            stop({damage.ends_mid_record, damage.what()});
        }
        return std::span{frames_}.first(count);
    }

    std::optional<StoredFrame> revisit(std::int64_t file_offset) override {
        const auto after = std::ranges::upper_bound(sections_, file_offset, {}, &PcapngSection::file_offset);
        if (after == sections_.begin() || fseeko(stream_.get(), file_offset, SEEK_SET) != 0) return std::nullopt;
        try {
            const Block block = read_block_into(buffers_.front(), std::prev(after)->order);
            if (!holds_packet(block.type)) return std::nullopt;
            const Frame frame = read_packet(block.type, block.body, *std::prev(after));
            return StoredFrame{frame.time, frame.link, to_vector(frame.bytes), frame.cut_off};
        } catch (const PcapngDamage&) {
            return std::nullopt;
        }
    }

    std::optional<double> progress() const override { return share_read_of(fd_); }

private:
    struct Block {
        PcapngBlock type;
        ByteOrder order;
        Bytes body;
    };

    static bool holds_packet(PcapngBlock type) {
        return type == PcapngBlock::packet || type == PcapngBlock::simple_packet || type == PcapngBlock::old_packet;
    }

    bool is_at_end() const {
        const int next = getc(stream_.get());
        return next == EOF ? ferror(stream_.get()) == 0 : ungetc(next, stream_.get()) == EOF;
    }

    void read_exactly(MutableBytes into) const {
        if (into.empty() || fread(into.data(), 1, into.size(), stream_.get()) == into.size()) return;
        if (ferror(stream_.get()) != 0) throw PcapngDamage{"it cannot be read or decompressed any further"};
        throw PcapngDamage{std::string{ends_mid_record_cause}, true};
    }

    /// A section block says its own byte order. The others have that of their section.
    Block read_block_into(ByteVector& buffer, ByteOrder order) const {
        constexpr std::size_t min_size = 12;
        constexpr std::size_t max_size = std::size_t{16} << 20;
        constexpr std::uint64_t magic = 0x1A2B3C4D;
        buffer.resize(min_size);
        read_exactly(buffer);
        const auto type = static_cast<PcapngBlock>(load(order, clip(buffer, 0, 4)));
        if (type == PcapngBlock::section) {
            order = load_le(clip(buffer, 8)) == magic ? ByteOrder::little : ByteOrder::big;
            if (load(order, clip(buffer, 8)) != magic) throw PcapngDamage{"a section has no byte-order mark"};
        } else if (sections_.empty()) {
            throw PcapngDamage{"it is not a capture file"};
        }
        const std::size_t size = load(order, clip(buffer, 4, 4));
        if (size < min_size || size > max_size || size % 4 != 0)
            throw PcapngDamage{fmt::format("a block claims to have {} bytes", size)};
        buffer.resize(size);
        read_exactly(MutableBytes{buffer}.subspan(min_size));
        if (load(order, Bytes{buffer}.last(4)) != size) throw PcapngDamage{"the two lengths of a block differ"};
        return {type, order, clip(buffer, 8, size - min_size)};
    }

    /// Nothing for a block that holds no packet.
    std::optional<Frame> read_next(ByteVector& buffer) {
        const Block block = read_block_into(buffer, sections_.empty() ? ByteOrder::little : sections_.back().order);
        if (block.type == PcapngBlock::section) sections_.push_back({offset_, block.order});
        offset_ += std::ssize(buffer);
        PcapngSection& section = sections_.back();
        if (block.type == PcapngBlock::interface) {
            const std::uint64_t code = section.interfaces.emplace_back(read_interface(block.body, section)).link_code;
            if (link_type_of_code(code) == LinkType::other) note_foreign_link(fmt::format("link type {}", code));
        }
        if (block.type == PcapngBlock::names) read_name_records(block.body, section, edit_host_names());
        return holds_packet(block.type) ? std::optional{read_packet(block.type, block.body, section)} : std::nullopt;
    }

    CaptureStream stream_;
    int fd_;
    std::int64_t offset_ = 0;
    std::vector<PcapngSection> sections_;
    std::array<ByteVector, batch_size> buffers_;
    std::array<Frame, batch_size> frames_;
    FrameNumber frames_read_ = 0;
};

}  // namespace

std::unique_ptr<CaptureReader> open_pcapng(CaptureStream stream, int fd) {
    return std::make_unique<PcapngReader>(std::move(stream), fd);
}

}  // namespace rdmascope
