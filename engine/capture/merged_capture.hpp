// Several files as one capture in time order.
#pragma once

#include "engine/capture/spool.hpp"

namespace rdmascope {

/// What one file gave to the whole.
struct MergedFile {
    std::string name;
    std::uint64_t frames = 0;
    FrameNumber first_frame = 0;
    FrameNumber last_frame = 0;
    FrameNumber steps_back_at = 0;  ///< its first frame that is much earlier than the one before
    std::optional<ReadProblem> problem;
};

/// A file is open only from its first frame to its last. Pipes, and files that overlap with too many others, go
/// through a spool. The frames of one file keep their order, and a problem in one does not stop the rest.
class MergedCapture final : public CaptureReader {
public:
    /// A file that is named twice is read once. Throws CaptureError if one is no capture; an empty one is fine.
    explicit MergedCapture(std::span<const std::string> paths);

    std::span<const Frame> next_batch() override;
    std::optional<StoredFrame> revisit(std::int64_t /*file_offset*/) override { return std::nullopt; }
    std::optional<double> progress() const override;

    /// In the order of their first frames.
    std::vector<MergedFile> files() const;

private:
    struct Source {
        static constexpr Time never = Time::max();

        std::string path;
        MergedFile file;
        std::int64_t size = 0;
        Time latest_time = Time::min();
        Time next_time = never;
        std::unique_ptr<CaptureReader> reader;
        bool holds_descriptor = false;
        std::span<const Frame> batch;  ///< what is left of it
    };

    void survey(Source& source, bool can_reopen);
    bool open(Source& source);
    void spool(Source& source);
    void close(Source& source);
    bool refill(Source& source);
    void take_frames(Source& source);
    void enqueue(Source& source);
    Source& dequeue();
    static bool comes_later(const Source* one, const Source* other);

    Spool spool_;
    std::vector<Source> sources_;
    std::vector<Source*> queue_;  ///< a heap
    Source* drained_ = nullptr;   ///< the last batch still borrows from it
    std::size_t spare_descriptors_;
    std::vector<Frame> frames_;
    FrameNumber frames_read_ = 0;
};

}  // namespace rdmascope
