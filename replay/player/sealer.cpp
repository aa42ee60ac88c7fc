#include "replay/player/sealer.hpp"

#include "replay/os/helper_thread.hpp"
#include "replay/os/waiting.hpp"

namespace rdmascope::replay {
namespace {

/// Enough that the threads seldom meet, and little enough to stay in a cache.
constexpr std::size_t frames_in_a_batch = 256;

}  // namespace

Sealer::Sealer(const Plan& plan, const Hosts& hosts, const RawSteps& steps, std::uint32_t rounds)
    : thread_{start_helper([this, &plan, hosts, &steps, rounds](const std::stop_token& stop) {
          std::exception_ptr failure;
          try {
              work(stop, Translation{plan, hosts, {}}, steps, rounds);
          } catch (const std::exception&) {
              failure = std::current_exception();
          }
          const std::scoped_lock lock{mutex_};
          failure_ = failure;
          has_ended_ = true;
          changed_.notify_all();
      })} {}

void Sealer::work(const std::stop_token& stop, Translation translation, const RawSteps& steps, std::uint32_t rounds) {
    Batch* batch = ring_.data();
    for (std::uint32_t round = 0; round < rounds; ++round) {
        steps.for_each([&](const Step& step) {
            batch->frames.resize(frames_in_a_batch);
            ByteVector& frame = batch->frames[batch->recorded.size()];
            translation.recycle(std::move(frame));
            frame = translation.to_live(step.channel, std::get<Transmit>(step.action)).value();
            batch->recorded.push_back({step.frame, step.time});
            if (batch->recorded.size() == frames_in_a_batch) batch = &hand_over(stop);
        });
    }
    batch->frames.resize(batch->recorded.size());
    if (!batch->frames.empty()) hand_over(stop);
}

/// Returns the next one to fill. Its old frames stay, for their memory.
Sealer::Batch& Sealer::hand_over(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    ++filled_;
    changed_.notify_all();
    changed_.wait(lock, stop, [this] { return filled_ - lent_ < ring_.size() - 1; });
    if (stop.stop_requested()) throw Interrupted{};
    Batch& batch = ring_.at(filled_ % ring_.size());
    lock.unlock();
    batch.recorded.clear();
    return batch;
}

const Sealer::Batch* Sealer::next() {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [this] { return lent_ < filled_ || has_ended_; });
    if (failure_) std::rethrow_exception(failure_);
    if (lent_ == filled_) return nullptr;
    changed_.notify_all();
    return &ring_.at(lent_++ % ring_.size());
}

}  // namespace rdmascope::replay
