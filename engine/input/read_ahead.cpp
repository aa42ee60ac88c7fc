#include "engine/input/read_ahead.hpp"

#include <system_error>
#include <utility>

namespace rdmascope {
namespace {

template <typename Work>
std::exception_ptr without_lock(std::unique_lock<std::mutex>& lock, Work work) {
    std::exception_ptr failure;
    lock.unlock();
    try {
        work();
    } catch (const std::exception&) {
        failure = std::current_exception();
    }
    lock.lock();
    return failure;
}

}  // namespace

ReadAhead::ReadAhead(CaptureReader& reader, const AnalysisOptions& options) : reader_{reader}, options_{options} {
    try {
        thread_ = std::jthread{[this](const std::stop_token& stop) { work(stop); }};
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): next() then does all the work
    }
}

void ReadAhead::prepare(std::unique_lock<std::mutex>& lock) {
    Slot& slot = ring_.at(claimed_++ % slot_count);
    is_reading_ = true;
    slot.failure = without_lock(lock, [&] {
        reader_.read_block(slot.block);
        slot.batch.progress = reader_.progress();
    });
    is_reading_ = false;
    has_ended_ = slot.failure || slot.block.frames.empty();
    changed_.notify_all();

    const auto inspect_block = [&] { slot.batch.inspected.inspect(slot.block.frames, options_); };
    if (!slot.failure) slot.failure = without_lock(lock, inspect_block);
    slot.is_ready = true;
    changed_.notify_all();
}

void ReadAhead::work(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (changed_.wait(lock, stop, [this] { return can_prepare(); }) && !stop.stop_requested()) prepare(lock);
}

const ReadAhead::Batch* ReadAhead::next() {
    std::unique_lock lock{mutex_};
    if (std::exchange(is_lent_, false)) {
        ring_.at(released_++ % slot_count).is_ready = false;
        // Waking the other thread costs this one a system call, so it is woken only when several slots are free.
        if (free_slots() >= slot_count / 2) changed_.notify_all();
    }
    Slot& slot = ring_.at(released_ % slot_count);
    while (!slot.is_ready) {
        if (can_prepare()) {
            prepare(lock);
        } else {
            changed_.wait(lock);
        }
    }
    if (slot.failure) std::rethrow_exception(slot.failure);
    is_lent_ = !slot.block.frames.empty();
    return is_lent_ ? &slot.batch : nullptr;
}

}  // namespace rdmascope
