// Turns the steps of a raw replay into frames on a thread of its own, while the caller sends them.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "replay/player/translation.hpp"

namespace rdmascope::replay {

/// The steps of one round, which need not all exist at once.
struct RawSteps {
    std::uint64_t count = 0;
    std::function<void(const std::function<void(const Step&)>&)> for_each;
};

class Sealer {
public:
    struct Batch {
        std::vector<ByteVector> frames;
        std::vector<Moment> recorded;  ///< one for each frame
    };

    /// The plan has the hosts and the one channel.
    Sealer(const Plan& plan, const Hosts& hosts, const RawSteps& steps, std::uint32_t rounds);

    /// It lasts until the next call. Null at the end. Throws what `for_each` threw.
    const Batch* next();

private:
    void work(const std::stop_token& stop, Translation translation, const RawSteps& steps, std::uint32_t rounds);
    Batch& hand_over(const std::stop_token& stop);

    std::array<Batch, 8> ring_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::size_t filled_ = 0;
    std::size_t lent_ = 0;  ///< the last of them is still in use
    bool has_ended_ = false;
    std::exception_ptr failure_;
    std::jthread thread_;
};

}  // namespace rdmascope::replay
