#pragma once

#include <map>

#include "engine/wire/icrc_diagnosis.hpp"

namespace rdmascope {

/// Writes the checksums of a packet from which bytes have been removed. One that was right is right again, and one that
/// was wrong is wrong for the same reason. Unlike reseal(), it carries no difference over from the old checksum: if a
/// sender left a constant there, that difference is a checksum of the removed bytes, and gives short ones away.
class BlankSealer {
public:
    /// `before` is the packet as it was decoded, from other bytes. With `repairs`, none stays wrong.
    void seal(MutableBytes frame, const Packet& before, bool repairs);

private:
    std::uint32_t wrong_icrc(Bytes frame, const Packet& before, const IcrcDiagnosis& diagnosis);

    /// A made-up error for each that has no explanation, so that only the copies of a frame stay alike.
    std::map<std::uint32_t, std::uint32_t> made_up_errors_;
};

}  // namespace rdmascope
