#include "engine/capture/writer.hpp"

#include <fmt/format.h>
#include <sys/mman.h>
#include <zlib.h>

#include <cctype>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

/// A gzip file may be a series of members, so the file is valid after each of them.
ByteVector gzip_member_of(Bytes bytes) {
    constexpr int gzip_window_bits = MAX_WBITS + 16;
    z_stream stream{};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window_bits, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        throw std::bad_alloc{};
    ByteVector member(deflateBound(&stream, bytes.size()));
    stream.next_in = bytes.data();
    stream.avail_in = static_cast<uInt>(bytes.size());
    stream.next_out = member.data();
    stream.avail_out = static_cast<uInt>(member.size());
    deflate(&stream, Z_FINISH);
    member.resize(stream.total_out);
    deflateEnd(&stream);
    return member;
}

}  // namespace

CaptureName::CaptureName(const std::string& path) {
    std::string name = path;
    std::ranges::transform(name, name.begin(), [](unsigned char it) { return static_cast<char>(std::tolower(it)); });
    const auto take_ending = [&](std::string_view ending) {
        const bool has_it = name.ends_with(ending);
        if (has_it) name.resize(name.size() - ending.size());
        return has_it;
    };
    is_gzipped = take_ending(".gz");
    for (const std::string_view other : {".zst", ".zstd", ".lz4", ".xz", ".lzma", ".lz", ".bz2", ".br", ".z", ".gz",
                                         ".gzip", ".zip", ".7z", ".tar", ".tgz", ".erf", ".snoop"}) {
        if (!name.ends_with(other)) continue;
        throw OutputError{fmt::format(
            "cannot write {}: rdmascope writes no {} files; use .pcap, .pcapng, .pcap.gz or .pcapng.gz", path, other)};
    }
    is_pcapng = take_ending(".pcapng") || take_ending(".ntar");
    is_pcap = !is_pcapng && take_ending(".pcap");
}

CaptureWriter::CaptureWriter(const Output& output, const WriterOptions& options)
    : name_{output.path}, options_{options}, file_{output}, encoder_{first_format(), options.snapshot_length} {}

/// Only a plain draft can be changed once a frame turns out to need nanoseconds.
FileFormat CaptureWriter::first_format() const {
    if (name_.is_pcapng) return FileFormat::pcapng;
    const bool can_switch = file_.is_draft() && !name_.is_gzipped;
    return can_switch || options_.rounds_pcap_times ? FileFormat::pcap : FileFormat::pcap_in_nanoseconds;
}

void CaptureWriter::add(const Frame& frame) {
    if (encoder_.format() == FileFormat::pcap && !options_.rounds_pcap_times && frame.time.count() % 1000 != 0)
        switch_to_nanoseconds();
    append(pending_, encoder_.encode(frame));
    pending_ends_.push_back(pending_.size());
    // A pipe's reader should not have to wait long.
    if (pending_.size() >= (file_.is_draft() ? 65536 : 4096)) flush();
}

void CaptureWriter::switch_to_nanoseconds() {
    flush();
    if (size_ == 0) return encoder_.switch_to_nanoseconds({});
    void* const written = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file_.descriptor(), 0);
    if (written == MAP_FAILED) file_.fail();
    encoder_.switch_to_nanoseconds({static_cast<Byte*>(written), size_});
    munmap(written, size_);
}

void CaptureWriter::flush() {
    if (pending_.empty()) return;
    if (name_.is_gzipped) {
        pending_ = gzip_member_of(pending_);
        std::ranges::fill(pending_ends_, pending_.size());
    }
    try {
        file_.write(pending_);
    } catch (const OutputError& error) {
        const std::uint64_t kept = keep_whole_frames();
        if (kept == 0) throw;
        throw OutputError{fmt::format("{}; it holds the first {}", error.what(), counted(kept, "frame"))};
    }
    size_ += pending_.size();
    frames_written_ += pending_ends_.size();
    pending_.clear();
    pending_ends_.clear();
}

/// For after a write has failed. Returns how many frames the file is left with.
std::uint64_t CaptureWriter::keep_whole_frames() {
    if (options_.remains == Remains::nothing || !file_.is_draft()) return 0;
    const off_t reached = lseek(file_.descriptor(), 0, SEEK_CUR);
    std::erase_if(pending_ends_, [&](std::size_t end) { return std::cmp_greater(size_ + end, reached); });
    const std::uint64_t frames = frames_written_ + pending_ends_.size();
    const std::size_t size = size_ + (pending_ends_.empty() ? 0 : pending_ends_.back());
    if (frames == 0 || ftruncate(file_.descriptor(), static_cast<off_t>(size)) != 0) return 0;
    file_.commit();
    return frames;
}

void CaptureWriter::finish() {
    if (is_empty()) append(pending_, encoder_.announce(LinkType::ethernet));
    flush();
    file_.commit();
}

}  // namespace rdmascope
