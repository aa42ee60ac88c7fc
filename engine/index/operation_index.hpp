// The operations of the protocols on top of RDMA, by frame.
#pragma once

#include <deque>
#include <unordered_map>

#include "engine/analysis/events/operation.hpp"

namespace rdmascope {

/// An operation, and the part that one frame plays in it.
struct OperationOnFrame {
    enum class Role : std::uint8_t { request, transfer, reply };

    Protocol protocol{};
    Role role{};
    const OperationRecord* operation = nullptr;
};

/// It knows the first packet of each request and reply, and of each RDMA READ and WRITE.
class OperationIndex {
public:
    std::optional<OperationOnFrame> at(FrameNumber frame) const;

    void update(Protocol protocol, const OperationRecord& operation);
    void add_transfer(FrameNumber frame, FrameNumber request);

private:
    std::deque<std::pair<Protocol, OperationRecord>> operations_;
    std::unordered_map<FrameNumber, std::size_t> by_frame_;
};

/// Such as "Read LBA 256", "Read LBA 256: data" or "Read LBA 256: NFS4ERR_IO".
std::string name_of(const OperationOnFrame& found);

/// Whole sentences, with the frames and the times.
std::string describe(const OperationOnFrame& found);

}  // namespace rdmascope
