#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "replay/planner/peer/memory_model.hpp"

namespace rdmascope::replay {
namespace {

using SmallPairs = std::vector<std::pair<std::uint8_t, std::uint8_t>>;

RC_GTEST_PROP(MemoryModel, ReadsAsPlainMemoryDoes, (const SmallPairs& writes, std::uint8_t from, std::uint8_t length)) {
    MemoryModel model;
    ByteVector plain(512);
    for (Byte next = 1; const auto& [address, size] : writes) {
        ByteVector data(size % 40);
        for (Byte& byte : data) byte = next++;
        std::ranges::copy(data, plain.begin() + address);
        model.write(address, data);
    }
    RC_ASSERT(model.read(0, plain.size()) == plain);
    RC_ASSERT(model.read(from, length) == to_vector(clip(plain, from, length)));
}

}  // namespace
}  // namespace rdmascope::replay
