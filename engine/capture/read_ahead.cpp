#include "engine/capture/read_ahead.hpp"

namespace rdmascope {
namespace {

// Enough that the threads seldom meet, and little enough to stay in the cache.
constexpr std::size_t frames_per_batch = 512;

void fill(DecodedBatch& batch, CaptureReader& reader) {
    batch.frames.clear();
    batch.packets.clear();
    batch.bytes.clear();
    while (batch.frames.size() < frames_per_batch) {
        const std::span<const Frame> frames = reader.next_batch();
        if (frames.empty()) break;
        batch.frames.insert(batch.frames.end(), frames.begin(), frames.end());
        for (const Frame& frame : frames) append(batch.bytes, frame.bytes);
    }
    for (std::size_t at = 0; Frame & frame : batch.frames) {
        frame.bytes = clip(batch.bytes, at, frame.bytes.size());
        at += frame.bytes.size();
        batch.packets.push_back(decode(frame));
    }
    batch.progress = reader.progress();
}

}  // namespace

void ReadAhead::work(const std::stop_token& stop, CaptureReader& reader) {
    std::unique_lock lock{mutex_};
    while (!has_ended_ && changed_.wait(lock, stop, [this] { return filled_ + 1 < handed_out_ + ring_.size(); })) {
        DecodedBatch& batch = ring_.at(filled_ % ring_.size());
        lock.unlock();
        std::exception_ptr failure;
        try {
            fill(batch, reader);
        } catch (const std::exception&) {
            failure = std::current_exception();
        }
        lock.lock();
        failure_ = failure;
        has_ended_ = failure || batch.frames.empty();
        filled_ += has_ended_ ? 0 : 1;
        changed_.notify_all();
    }
}

const DecodedBatch* ReadAhead::next() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return has_ended_ || filled_ > handed_out_; });
    if (failure_) std::rethrow_exception(failure_);
    if (filled_ == handed_out_) return nullptr;
    changed_.notify_all();
    return &ring_.at(handed_out_++ % ring_.size());
}

}  // namespace rdmascope
