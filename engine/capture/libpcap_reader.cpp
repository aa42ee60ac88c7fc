// Reads pcap with libpcap, plain or gzipped.

#include <fmt/format.h>
#include <pcap/pcap.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>

#include "engine/capture/backends.hpp"
#include "engine/capture/libpcap_link.hpp"

namespace rdmascope {
namespace {

/// Inflates gzip, and passes anything else through. Closing it closes `file`.
FILE* inflating_stream(Descriptor file) {
    const auto read = [](void* cookie, char* into, std::size_t size) -> ssize_t {
        return gzread(static_cast<gzFile>(cookie), into, static_cast<unsigned>(size));
    };
    const auto seek = [](void* cookie, off64_t* offset, int from) {
        *offset = gzseek(static_cast<gzFile>(cookie), *offset, from);
        return *offset < 0 ? -1 : 0;
    };
    const auto close = [](void* cookie) { return gzclose(static_cast<gzFile>(cookie)); };
    gzFile inflating = gzdopen(file.get(), "rb");
    if (inflating == nullptr) throw std::bad_alloc{};
    file.release();
    FILE* stream = fopencookie(inflating, "rb", {.read = read, .seek = seek, .close = close});
    if (stream == nullptr) throw std::bad_alloc{};
    return stream;
}

/// libpcap takes a pcap's seconds as signed. A damaged file can hold any time, and differences must not overflow.
Time time_of(const pcap_pkthdr& header) {
    const std::int64_t seconds = header.ts.tv_sec < 0 ? static_cast<std::uint32_t>(header.ts.tv_sec) : header.ts.tv_sec;
    return std::chrono::seconds{std::min<std::int64_t>(seconds, UINT32_MAX)} +
           Duration{std::clamp<std::int64_t>(header.ts.tv_usec, 0, std::nano::den - 1)};
}

class PcapFileReader final : public CaptureReader {
public:
    PcapFileReader(pcap_t* file, int fd, Reading reading) : file_{file, pcap_close}, fd_{fd}, reading_{reading} {
        if (link_type_of_dlt(dlt_) == LinkType::other) note_foreign_link(pcap_datalink_val_to_description_or_dlt(dlt_));
    }

    std::span<const Frame> next_batch() override {
        std::size_t count = 0;
        while (count < batch_size && !at_end_) {
            const std::int64_t offset = reading_ == Reading::with_revisits ? ftello(stream()) : 0;
            const int result = read(buffers_[count], frames_[count]);
            if (result == PCAP_ERROR) stop({feof(stream()) != 0, pcap_geterr(file_.get())});
            at_end_ = result != 1;
            if (at_end_) break;
            frames_[count].number = ++frames_read_;
            frames_[count++].file_offset = offset;
        }
        return std::span{frames_}.first(count);
    }

    std::optional<StoredFrame> revisit(std::int64_t file_offset) override {
        Frame frame;
        if (fseeko(stream(), file_offset, SEEK_SET) != 0 || read(buffers_.front(), frame) != 1) return std::nullopt;
        return StoredFrame{frame.time, frame.link, to_vector(frame.bytes), frame.cut_off};
    }

    std::optional<double> progress() const override { return share_read_of(fd_); }

private:
    FILE* stream() const { return pcap_file(file_.get()); }

    /// Returns what pcap_next_ex() does.
    int read(ByteVector& buffer, Frame& frame) {
        pcap_pkthdr* header = nullptr;
        const Byte* data = nullptr;
        const int result = pcap_next_ex(file_.get(), &header, &data);
        if (result != 1) return result;

        buffer.assign(data, data + header->caplen);
        frame = {.time = time_of(*header),
                 .link = link_type_of_dlt(dlt_),
                 .bytes = buffer,
                 .cut_off = header->len - std::min(header->len, header->caplen)};
        if (dlt_ == DLT_ERF) unwrap_erf(frame);
        return result;
    }

    std::unique_ptr<pcap_t, decltype(&pcap_close)> file_;
    int dlt_ = pcap_datalink(file_.get());
    int fd_;
    Reading reading_;
    std::array<ByteVector, batch_size> buffers_;
    std::array<Frame, batch_size> frames_;
    FrameNumber frames_read_ = 0;
    bool at_end_ = false;
};

}  // namespace

std::optional<double> share_read_of(int fd) {
    struct stat status{};
    if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return static_cast<double>(lseek(fd, 0, SEEK_CUR)) / static_cast<double>(status.st_size);
}

std::unique_ptr<CaptureReader> open_with_libpcap(Descriptor file, const std::string& name, Reading reading) {
    const int fd = file.get();
    FILE* stream = inflating_stream(std::move(file));
    constexpr int first_byte_of_pcapng = 0x0A;
    if (ungetc(getc(stream), stream) == first_byte_of_pcapng) return open_pcapng(CaptureStream{stream}, fd);
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_t* capture = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data());
    if (capture == nullptr) {
        static_cast<void>(fclose(stream));
        throw CaptureError{fmt::format("cannot read {}: {}", name, error.data())};
    }
    return std::make_unique<PcapFileReader>(capture, fd, reading);
}

}  // namespace rdmascope
