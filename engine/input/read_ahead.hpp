// Reads a file and runs the first stage of the analysis on a thread of its own, while the caller runs the second.
#pragma once

#include <condition_variable>
#include <thread>

#include "engine/analysis/packet/inspection.hpp"
#include "engine/capture/reader.hpp"

namespace rdmascope {

/// Blocks are read one at a time, and inspected side by side. A caller that would have to wait prepares one itself,
/// so both cores are busy whichever stage is the slower.
class ReadAhead {
public:
    struct Batch {
        InspectedFrames inspected;
        std::optional<double> progress;
    };

    /// The caller must not use the reader while this object exists. The reader must not block, so it cannot be a pipe.
    ReadAhead(CaptureReader& reader, const AnalysisOptions& options);

    /// It lasts until the next call. Null at the end. Throws what the reader threw.
    const Batch* next();

private:
    struct Slot {
        FrameBlock block;
        Batch batch;
        std::exception_ptr failure;
        bool is_ready = false;
    };

    static constexpr std::size_t slot_count = 16;

    std::size_t free_slots() const { return slot_count - (claimed_ - released_); }
    bool can_prepare() const { return !is_reading_ && !has_ended_ && free_slots() > 0; }
    void prepare(std::unique_lock<std::mutex>& lock);
    void work(const std::stop_token& stop);

    CaptureReader& reader_;
    AnalysisOptions options_;
    std::array<Slot, slot_count> ring_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::size_t claimed_ = 0;
    std::size_t released_ = 0;
    bool is_lent_ = false;  ///< the first slot that is not released
    bool is_reading_ = false;
    bool has_ended_ = false;
    std::jthread thread_;
};

}  // namespace rdmascope
