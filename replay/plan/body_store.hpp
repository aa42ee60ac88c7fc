// Makes the bodies of a trace, many to an allocation.
#pragma once

#include "replay/plan/body.hpp"

namespace rdmascope::replay {

/// A body keeps its block alive, so it may outlive the store.
class BodyStore {
public:
    /// Zeros follow `captured`, up to `size`.
    Body keep(Bytes captured, std::size_t size);

private:
    void start_block(std::size_t needed);

    std::shared_ptr<Byte[]> block_;
    std::size_t block_size_ = 0;

    /// Bytes take it up from the front and headers from the back, so that a pass over the headers skips no payloads.
    MutableBytes room_;
};

}  // namespace rdmascope::replay
