// Memory for the many small things of a trace, which all end together.
#pragma once

#include "engine/base/bytes.hpp"
#include "replay/plan/huge_pages.hpp"

namespace rdmascope::replay {

/// It hands out one piece after another, and takes none back. Once it is large, its next block is made ready meanwhile.
class Arena {
public:
    Arena() = default;
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;

    /// Aligned as a pointer is.
    MutableBytes take(std::size_t size) {
        const std::size_t padded = (size + alignof(void*) - 1) / alignof(void*) * alignof(void*);
        if (room_.size() < padded) start_block(padded);
        const MutableBytes piece = room_.first(size);
        room_ = room_.subspan(padded);
        return piece;
    }

private:
    void start_block(std::size_t needed);
    MutableBytes add_block(std::size_t size);

    std::vector<std::unique_ptr<Byte[]>> blocks_;
    std::size_t block_size_ = 0;
    MutableBytes room_;
    MutableBytes next_;
    std::jthread prefaulter_;  ///< of next_. It comes last, so that it is joined before the blocks are freed
};

/// A container gets an arena of its own, which moves with it.
template <typename Item>
struct ArenaAllocator {
    using value_type = Item;
    using propagate_on_container_move_assignment = std::true_type;
    using propagate_on_container_swap = std::true_type;
    static_assert(alignof(Item) <= alignof(void*));

    ArenaAllocator() = default;
    ArenaAllocator(const ArenaAllocator&) = default;  // also for a move, after which both must work
    ArenaAllocator& operator=(const ArenaAllocator&) = default;
    template <typename Other>
    explicit ArenaAllocator(const ArenaAllocator<Other>& other) : arena{other.arena} {}

    ArenaAllocator select_on_container_copy_construction() const { return {}; }
    Item* allocate(std::size_t count) {
        return reinterpret_cast<Item*>(arena->take(count * sizeof(Item)).data());  // NOLINT(bugprone-sizeof-expression)
    }
    void deallocate(Item* /*items*/, std::size_t /*count*/) {}
    bool operator==(const ArenaAllocator&) const = default;

    std::shared_ptr<Arena> arena = std::make_shared<Arena>();
};

}  // namespace rdmascope::replay
