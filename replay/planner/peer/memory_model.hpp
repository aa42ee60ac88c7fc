// The contents of a region of the target, stored as references to the payloads that were written there.
#pragma once

#include <list>
#include <map>

#include "engine/base/bytes.hpp"

namespace rdmascope::replay {

/// It starts as zeros. Most writes are never read, so they are not copied.
class MemoryModel {
public:
    /// The data must outlive the model.
    void write(std::uint64_t address, Bytes data);
    void write_own(std::uint64_t address, ByteVector data) { write(address, owned_.emplace_back(std::move(data))); }

    ByteVector read(std::uint64_t address, std::size_t length) const;

private:
    /// Splits the piece that spans this address, if there is one.
    void cut_at(std::uint64_t address);

    std::map<std::uint64_t, Bytes> pieces_;  ///< by address; none is empty, and no two overlap
    std::list<ByteVector> owned_;
};

}  // namespace rdmascope::replay
