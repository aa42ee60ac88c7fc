// Makes the bodies of a trace, many to an allocation.
#pragma once

#include "replay/plan/arena.hpp"
#include "replay/plan/body.hpp"

namespace rdmascope::replay {

/// A body keeps all that it needs alive, so it may outlive the store.
class BodyStore {
public:
    /// Bytes that lie in `file` are not copied.
    explicit BodyStore(std::shared_ptr<const Bytes> file = nullptr) { memory_->file = std::move(file); }

    /// Zeros follow `captured`, up to `size`.
    Body keep(Bytes captured, std::size_t size);

private:
    struct Memory {
        std::shared_ptr<const Bytes> file;
        Arena copies;
        Arena headers;  ///< apart, so that a pass over them skips no payloads
    };

    std::shared_ptr<Memory> memory_ = std::make_shared<Memory>();
};

}  // namespace rdmascope::replay
