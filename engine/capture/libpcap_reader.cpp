#include <fmt/core.h>
#include <pcap/pcap.h>
#include <sys/stat.h>
#include <zlib.h>

#include <array>

#include "engine/capture/backends.hpp"

namespace rdmascope {
namespace {

/// A stream that inflates gzip and passes anything else through. Closing it closes `file`.
FILE* open_inflating(Descriptor file) {
    const cookie_io_functions_t functions{.read = [](void* cookie, char* into, std::size_t size) -> ssize_t {
                                              return gzread(static_cast<gzFile>(cookie), into,
                                                            static_cast<unsigned>(size));
                                          },
                                          .seek =
                                              [](void* cookie, off64_t* offset, int from) {
                                                  *offset = gzseek(static_cast<gzFile>(cookie), *offset, from);
                                                  return *offset < 0 ? -1 : 0;
                                              },
                                          .close = [](void* cookie) { return gzclose(static_cast<gzFile>(cookie)); }};
    gzFile inflating = gzdopen(file.get(), "rb");
    if (inflating == nullptr) throw std::bad_alloc{};
    file.release();
    FILE* stream = fopencookie(inflating, "rb", functions);
    if (stream == nullptr) throw std::bad_alloc{};
    return stream;
}

Time time_of(const pcap_pkthdr& header) {
    return std::chrono::seconds{std::clamp<std::int64_t>(header.ts.tv_sec, 0, UINT32_MAX)} +
           Duration{header.ts.tv_usec};
}

std::size_t cut_off_from(const pcap_pkthdr& header) {
    return header.len - std::min(header.len, header.caplen);
}

class LibpcapReader final : public CaptureReader {
public:
    LibpcapReader(pcap_t* file, int fd, Reading reading) : file_{file, pcap_close}, fd_{fd}, reading_{reading} {}

    std::span<const Frame> next_batch() override {
        std::size_t count = 0;
        while (count < batch_size && !at_end_ && read(buffers_[count], frames_[count])) ++count;
        return std::span{frames_}.first(count);
    }

    std::optional<StoredFrame> revisit(std::int64_t file_offset) override {
        pcap_pkthdr* header = nullptr;
        const Byte* data = nullptr;
        if (fseeko(pcap_file(file_.get()), file_offset, SEEK_SET) != 0 ||
            pcap_next_ex(file_.get(), &header, &data) != 1)
            return std::nullopt;
        return StoredFrame{time_of(*header), LinkType::infiniband, to_vector({data, header->caplen}),
                           cut_off_from(*header)};
    }

    std::optional<double> progress() const override {
        struct stat status{};
        if (fstat(fd_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
        return static_cast<double>(lseek(fd_, 0, SEEK_CUR)) / static_cast<double>(status.st_size);
    }

private:
    bool read(ByteVector& buffer, Frame& frame) {
        pcap_pkthdr* header = nullptr;
        const Byte* data = nullptr;
        const std::int64_t offset = reading_ == Reading::with_revisits ? ftello(pcap_file(file_.get())) : 0;
        const int result = pcap_next_ex(file_.get(), &header, &data);
        at_end_ = result != 1;
        if (result == PCAP_ERROR) stop({feof(pcap_file(file_.get())) != 0, pcap_geterr(file_.get())});
        if (at_end_) return false;

        buffer = to_vector({data, header->caplen});
        frame = {.number = ++frames_read_,
                 .time = time_of(*header),
                 .link = LinkType::infiniband,
                 .bytes = buffer,
                 .cut_off = cut_off_from(*header),
                 .file_offset = offset};
        return true;
    }

    std::unique_ptr<pcap_t, decltype(&pcap_close)> file_;
    int fd_;
    Reading reading_;
    std::array<ByteVector, batch_size> buffers_;
    std::array<Frame, batch_size> frames_;
    FrameNumber frames_read_ = 0;
    bool at_end_ = false;
};

}  // namespace

std::unique_ptr<CaptureReader> open_with_libpcap(Descriptor file, const std::string& name, Reading reading) {
    const int fd = file.get();
    FILE* stream = open_inflating(std::move(file));
    std::array<char, PCAP_ERRBUF_SIZE> error{};
    pcap_t* capture = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO, error.data());
    if (capture == nullptr) {
        static_cast<void>(fclose(stream));
        throw CaptureError{fmt::format("cannot read {}: {}", name, error.data())};
    }
    return std::make_unique<LibpcapReader>(capture, fd, reading);
}

}  // namespace rdmascope
