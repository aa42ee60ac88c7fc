// Reads any capture file that Wireshark opens, and link type 247, which it does not.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "engine/base/errors.hpp"
#include "engine/wire/frame.hpp"
#include "engine/wire/host_names.hpp"

namespace rdmascope {

/// Its text names the file and the cause, for the user.
class CaptureError : public InputError {
public:
    using InputError::InputError;
};

/// Why reading stopped before the end. The frames before it are valid.
struct ReadProblem {
    bool ends_mid_record = false;
    std::string cause;
};

/// A frame that owns its bytes.
struct StoredFrame {
    Time time{};
    LinkType link = LinkType::other;
    ByteVector bytes;
    std::size_t cut_off = 0;

    Frame view() const { return {.time = time, .link = link, .bytes = bytes, .cut_off = cut_off}; }
};

/// Frames, and the bytes that they borrow.
struct FrameBlock {
    /// Enough that threads seldom meet, and little enough to stay in a core's cache.
    static constexpr std::size_t usual_size = std::size_t{256} << 10;

    std::vector<Frame> frames;
    ByteVector bytes;
};

enum class Reading : std::uint8_t { once, with_revisits };

class CaptureReader {
public:
    static constexpr std::size_t batch_size = 64;

    virtual ~CaptureReader() = default;

    /// The next frames, valid until the next call. Empty at the end, or at a problem.
    virtual std::span<const Frame> next_batch() = 0;

    /// The same for a caller that keeps them beyond the next call.
    virtual void read_block(FrameBlock& block);

    /// For a reader that was opened with revisits, and has reached its end. Nothing if the file has no frame there.
    virtual std::optional<StoredFrame> revisit(std::int64_t file_offset) = 0;

    /// The share of the file that has been read. Nothing for a pipe.
    virtual std::optional<double> progress() const = 0;

    /// What the last record that cannot carry RDMA was, such as "IEEE 802.11 Wireless LAN".
    const std::string& foreign_link() const { return foreign_link_; }
    const std::optional<ReadProblem>& problem() const { return problem_; }

    /// From the name records of pcapng that have been read so far.
    virtual const HostNames& host_names() const { return host_names_; }

protected:
    HostNames& edit_host_names() { return host_names_; }
    void note_foreign_link(std::string name) { foreign_link_ = std::move(name); }
    void stop(ReadProblem problem) { problem_ = std::move(problem); }

private:
    std::string foreign_link_;
    HostNames host_names_;
    std::optional<ReadProblem> problem_;
};

/// "-" is standard input. Throws CaptureError.
std::unique_ptr<CaptureReader> open_capture(const std::string& path, Reading reading = Reading::once);

/// What to call `path` in a message.
inline std::string display_name(const std::string& path) {
    return path == "-" ? "standard input" : path;
}

}  // namespace rdmascope
