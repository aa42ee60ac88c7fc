#include <gtest/gtest.h>

#include "engine/base/errors.hpp"
#include "replay/target/agent/messages.hpp"

namespace rdmascope::replay {
namespace {

TEST(AgentMessages, NestingDoesNotExhaustTheStack) {
    constexpr Byte array_of_one = 0x81;
    constexpr Byte text_in_pieces = 0x7F;
    constexpr Byte tag = 0xC6;
    for (const Byte opener : {array_of_one, text_in_pieces, tag}) {
        const ByteVector message(1 << 20, opener);
        EXPECT_THROW(decode_to_agent(message), TargetError);
        EXPECT_THROW(decode_from_agent(message), TargetError);
    }
}

}  // namespace
}  // namespace rdmascope::replay
