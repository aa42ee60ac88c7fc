// The contents of a region of the target.
#pragma once

#include <map>

#include "engine/base/bytes.hpp"

namespace rdmascope::replay {

/// It starts as zeros, and takes memory only for the bytes that were written.
class MemoryModel {
public:
    void write(std::uint64_t address, Bytes data);
    ByteVector read(std::uint64_t address, std::size_t length) const;

private:
    /// Splits the piece that spans this address, if there is one.
    void cut_at(std::uint64_t address);

    std::map<std::uint64_t, ByteVector> pieces_;  ///< by address; none is empty, and no two overlap
};

}  // namespace rdmascope::replay
