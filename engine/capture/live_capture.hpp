// Frames from a network interface or an RDMA sniffer device, through libpcap.
#pragma once

#include <array>

#include "engine/capture/reader.hpp"

struct pcap;

namespace rdmascope {

struct LiveOptions {
    std::string interface;
    std::string filter;  ///< as pcap-filter(7) describes
    int snap_length = 262144;
    int buffer_mebibytes = 64;
    bool is_promiscuous = true;
};

/// Frames that arrived and were not captured.
struct Drops {
    std::uint64_t by_kernel = 0;  ///< because the capture's buffer was full
    std::uint64_t by_interface = 0;

    bool operator==(const Drops&) const = default;
};

std::string describe(const Drops& drops);

/// It never waits: a batch is also empty when no frame has come, and only problem() tells of an end.
class LiveCapture final : public CaptureReader {
public:
    /// The kernel hands frames over in blocks, and holds none back for longer than this.
    static constexpr std::chrono::milliseconds longest_delay{100};

    /// Throws CaptureError.
    explicit LiveCapture(const LiveOptions& options);

    std::span<const Frame> next_batch() override;
    std::optional<StoredFrame> revisit(std::int64_t /*file_offset*/) override { return std::nullopt; }
    std::optional<double> progress() const override { return std::nullopt; }

    /// After an empty batch, this becomes readable when there is more.
    int descriptor() const;

    /// So far. Nothing for an RDMA sniffer, which does not count what it misses.
    std::optional<Drops> drops();

private:
    void activate(const LiveOptions& options);
    void set_filter(const std::string& text);
    [[noreturn]] void fail(std::string_view cause) const;

    std::string name_;
    bool is_sniffer_;
    std::unique_ptr<pcap, void (*)(pcap*)> handle_;
    LinkType link_ = LinkType::other;
    Duration resolution_{};
    std::array<ByteVector, batch_size> buffers_;
    std::array<Frame, batch_size> frames_;
    FrameNumber frames_read_ = 0;
    Drops drops_;
};

}  // namespace rdmascope
