// Frames of any mix of link types as the blocks of a pcapng. libwiretap writes only records that it has read itself.
#pragma once

#include "engine/capture/reader.hpp"

namespace rdmascope {

class PcapngEncoder {
public:
    /// The next bytes of the file. InfiniBand goes in ERF, the only form of it that Wireshark reads.
    ByteVector encode(const StoredFrame& stored);

private:
    std::vector<LinkType> interfaces_;
};

}  // namespace rdmascope
