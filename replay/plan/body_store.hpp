// Makes the bodies of a trace, many to an allocation.
#pragma once

#include "replay/plan/body.hpp"

namespace rdmascope::replay {

/// A body keeps its block and the file alive, so it may outlive the store.
class BodyStore {
public:
    /// Bytes that lie in `file` are not copied.
    explicit BodyStore(std::shared_ptr<const Bytes> file = nullptr) : file_{std::move(file)} {}

    /// Zeros follow `captured`, up to `size`.
    Body keep(Bytes captured, std::size_t size);

private:
    void start_block(std::size_t needed);

    struct Block {
        std::unique_ptr<Byte[]> memory;
        std::shared_ptr<const Bytes> file;
    };

    std::shared_ptr<const Bytes> file_;
    std::shared_ptr<Block> block_;
    std::size_t block_size_ = 0;

    /// Bytes take it up from the front and headers from the back, so that a pass over the headers skips no payloads.
    MutableBytes room_;
};

}  // namespace rdmascope::replay
