#include "engine/capture/reader.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <thread>

#include <zlib.h>

#include "engine/capture/backends.hpp"

namespace rdmascope {
namespace {

/// Enough for a pcapng section header with the usual options, and the interface block after it.
constexpr std::size_t peek_size = 16384;

/// Copies what a pipe or socket holds, and leaves it there.
ssize_t peek_stream(int fd, MutableBytes into) {
    if (const ssize_t size = recv(fd, into.data(), into.size(), MSG_PEEK); size >= 0) return size;
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0) return -1;
    const Descriptor from{ends[0]};
    const Descriptor to{ends[1]};
    const ssize_t size = tee(fd, to.get(), into.size(), 0);
    return size > 0 ? read(from.get(), into.data(), static_cast<std::size_t>(size)) : size;
}

bool has_hung_up(int fd) {
    pollfd state{.fd = fd, .events = POLLRDHUP};
    return poll(&state, 1, 0) != 0;
}

ByteVector inflate_start(Bytes gzip) {
    ByteVector plain(peek_size);
    z_stream stream{.next_in = gzip.data(),
                    .avail_in = static_cast<uInt>(gzip.size()),
                    .next_out = plain.data(),
                    .avail_out = static_cast<uInt>(plain.size())};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK) return {};
    inflate(&stream, Z_SYNC_FLUSH);
    plain.resize(stream.total_out);
    inflateEnd(&stream);
    return plain;
}

/// The link type of a pcap, or of the first interface of a pcapng; 0 for any other format. Nothing if
/// `start` is too short to tell.
std::optional<std::uint64_t> declared_link_type(Bytes start) {
    constexpr std::size_t pcap_header_size = 24;
    if (start.size() < pcap_header_size) return std::nullopt;
    const auto is_pcap = [](std::uint64_t magic) { return magic == 0xA1B2C3D4 || magic == 0xA1B23C4D; };
    if (is_pcap(load_le(start.first(4)))) return load_le(start.subspan(20, 2));
    if (is_pcap(load_be(start.first(4)))) return load_be(start.subspan(22, 2));
    if (load_be(start.first(4)) != 0x0A0D0D0A) return 0;

    const ByteOrder order = load_le(start.subspan(8, 4)) == 0x1A2B3C4D ? ByteOrder::little : ByteOrder::big;
    constexpr std::size_t min_block_size = 12;
    constexpr std::uint64_t interface_block = 1;
    for (Bytes block = start; block.size() >= min_block_size;) {
        if (load(order, block.first(4)) == interface_block) return load(order, block.subspan(8, 2));
        block = clip(block, std::max(min_block_size, load(order, block.subspan(4, 4))));
    }
    return std::nullopt;
}

std::optional<std::uint64_t> link_type_in(Bytes start) {
    const bool is_gzip = load_be(clip(start, 0, 2)) == 0x1F8B;
    return is_gzip ? declared_link_type(inflate_start(start)) : declared_link_type(start);
}

/// The start of the input, which stays unread: a pipe that one library has read from cannot go to another.
ByteVector peek(int fd, bool is_file, const std::string& name) {
    ByteVector start(peek_size);
    for (;;) {
        const bool is_complete = is_file || has_hung_up(fd);
        const ssize_t size =
            is_file ? pread(fd, start.data(), start.size(), lseek(fd, 0, SEEK_CUR)) : peek_stream(fd, start);
        if (size < 0) throw CaptureError{fmt::format("cannot read {}: {}", name, last_system_error())};
        const Bytes held = Bytes{start}.first(static_cast<std::size_t>(size));
        if (is_complete || held.empty() || held.size() == peek_size || link_type_in(held)) return to_vector(held);
        std::this_thread::sleep_for(std::chrono::milliseconds{5});
    }
}

}  // namespace

void CaptureReader::read_block(FrameBlock& block) {
    block.frames.clear();
    block.bytes.clear();
    while (block.bytes.size() + block.frames.size() * sizeof(Frame) < FrameBlock::usual_size) {
        const std::span<const Frame> batch = next_batch();
        if (batch.empty()) break;
        block.frames.insert(block.frames.end(), batch.begin(), batch.end());
        for (const Frame& frame : batch) append(block.bytes, frame.bytes);
    }
    for (std::size_t at = 0; Frame& frame : block.frames) {
        frame.bytes = clip(block.bytes, at, frame.bytes.size());
        at += frame.bytes.size();
    }
}

std::unique_ptr<CaptureReader> open_capture(const std::string& path, Reading reading) {
    const std::string name = display_name(path);
    // Opening a pipe waits for its writer.
    const int flags = O_RDONLY | O_CLOEXEC | (reading == Reading::with_revisits ? O_NONBLOCK : 0);
    Descriptor input{path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), flags)};
    struct stat status{};
    if (!input || fstat(input.get(), &status) != 0)
        throw CaptureError{fmt::format("cannot open {}: {}", name, last_system_error())};
    if (S_ISDIR(status.st_mode)) throw CaptureError{name + " is a directory, not a capture file"};
    if (isatty(input.get()) != 0) throw CaptureError{name + " is a terminal; name a capture file, or pipe one in"};

    const bool is_file = S_ISREG(status.st_mode);
    if (reading == Reading::with_revisits && (!is_file || path == "-"))
        throw CaptureError{name + " cannot be read twice; save it as a file first"};
    const bool is_stream = S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    const ByteVector start = is_file || is_stream ? peek(input.get(), is_file, name) : ByteVector{};
    if (start.empty())
        throw CaptureError{name + (S_ISBLK(status.st_mode) ? " is a device, not a capture file" : " is empty")};
    if (link_type_in(start) == std::uint64_t{infiniband_link_type})
        return open_with_libpcap(std::move(input), name, reading);
    if (is_file && lseek(input.get(), 0, SEEK_CUR) == 0)
        return open_plain(std::move(input), open_with_wiretap(path, name, reading));
    if (is_file) return open_with_wiretap(path, name, reading);

    // libwiretap takes no descriptor, and a named pipe whose writer has left cannot be opened again.
    dup2(input.get(), STDIN_FILENO);
    return open_with_wiretap("-", name, reading);
}

}  // namespace rdmascope
