#pragma once

#include "engine/base/bytes.hpp"
#include "engine/wire/types.hpp"

namespace rdmascope {

/// What a frame starts with.
enum class LinkType : std::uint8_t { other, ethernet, linux_cooked, linux_cooked2, ip, infiniband };

/// Counted from 1, as Wireshark does. 0 is no frame.
using FrameNumber = std::uint64_t;

/// When a frame was captured.
struct Moment {
    FrameNumber frame = 0;
    Time time{};

    /// Just this part of a record that extends it.
    Moment moment() const { return {frame, time}; }
};

/// One record of a capture. It borrows its bytes.
struct Frame {
    FrameNumber number = 0;
    Time time{};
    LinkType link = LinkType::ethernet;
    Bytes bytes;
    std::size_t cut_off = 0;  ///< how much more, its record admits, was on the wire
    std::int64_t file_offset = 0;
};

}  // namespace rdmascope
