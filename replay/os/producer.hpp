// Makes the items of a long sequence on a thread of its own, a few ahead of the thread that uses them.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace rdmascope::replay {

template <typename Item>
class Producer {
public:
    /// Gives nothing after the last item.
    using Make = std::function<std::optional<Item>()>;

    /// If `ahead` is 0, or no thread can be started, next() does the work.
    Producer(Make make, std::size_t ahead) : make_{std::move(make)}, ahead_{ahead} {
        try {
            if (ahead > 0) thread_ = std::jthread{[this](const std::stop_token& stop) { work(stop); }};
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): see above
        }
    }

    /// Nothing after the last item. Throws what `make` threw.
    std::optional<Item> next() {
        if (!thread_.joinable()) return make_();
        std::unique_lock lock{mutex_};
        changed_.wait(lock, [this] { return !made_.empty() || has_ended_; });
        if (made_.empty() && failure_) std::rethrow_exception(failure_);
        if (made_.empty()) return std::nullopt;
        std::optional<Item> item{std::move(made_.front())};
        made_.pop_front();
        changed_.notify_all();
        return item;
    }

    /// An item is freed faster by the thread that made it.
    void give_back(Item spent) {
        const std::scoped_lock lock{mutex_};
        if (thread_.joinable() && !has_ended_) spent_.push_back(std::move(spent));
    }

private:
    void work(const std::stop_token& stop) {
        std::unique_lock lock{mutex_};
        while (!has_ended_ && changed_.wait(lock, stop, [this] { return made_.size() < ahead_; }) &&
               !stop.stop_requested()) {
            std::vector<Item> spent = std::exchange(spent_, {});
            lock.unlock();
            spent.clear();
            std::optional<Item> item;
            std::exception_ptr failure;
            try {
                item = make_();
            } catch (const std::exception&) {
                failure = std::current_exception();
            }
            lock.lock();
            failure_ = std::move(failure);
            has_ended_ = !item;
            if (item) made_.push_back(std::move(*item));
            changed_.notify_all();
        }
    }

    Make make_;
    std::size_t ahead_;
    std::mutex mutex_;
    std::condition_variable_any changed_;
    std::deque<Item> made_;
    std::vector<Item> spent_;
    std::exception_ptr failure_;
    bool has_ended_ = false;
    std::jthread thread_;
};

}  // namespace rdmascope::replay
