// Counts the frames in which no RDMA packet was read, by kind, so that none is skipped in silence.
#pragma once

#include <map>
#include <string>

#include "engine/wire/unwrap.hpp"

namespace rdmascope {

struct SkippedKind {
    FrameKind kind;
    bool is_sample = false;  ///< these are sFlow samples, and not whole frames
    std::uint64_t count = 0;
    FrameNumber first_frame = 0;
};

class SkippedFrames {
public:
    /// For a frame in which decode() finds no packet. An sFlow datagram counts as one frame.
    void add(const Frame& frame);
    void add(FrameKind kind, FrameNumber frame, bool is_mirrored);
    void add_sample(FrameKind kind, FrameNumber frame);

    /// RDMA first, then what may hide RDMA, then the rest. Within these, the most frequent kind is first.
    std::vector<SkippedKind> kinds() const;
    std::uint64_t count_of(Content content) const;

    /// Whether any came from a switch, in a mirror's wrapper or as a sample.
    bool has_mirrored() const { return has_mirrored_; }

private:
    void count(FrameKind kind, FrameNumber frame, bool is_sample);

    std::map<std::pair<FrameKind, bool>, SkippedKind> kinds_;
    bool has_mirrored_ = false;
};

/// A stable name for scripts, such as "unknown-gre".
std::string_view to_string(Content content);

/// Every kind, in the order of Content.
std::vector<Content> all_contents();

/// Such as "Frames of IPsec ESP". N stands for the kind's number.
std::string title_of(Content content);

/// Whether such frames may hold RDMA, and what the user can do.
std::string explanation_of(Content content);

/// The port, type or protocol, for the kinds that have one.
std::optional<std::uint16_t> number_of(FrameKind kind);

/// Such as "8 frames of IPsec ESP".
std::string describe(const SkippedKind& skipped);

/// A sentence or two for each kind that is RDMA or may hide it, with what the user can do.
std::vector<std::string> describe_unread(const SkippedFrames& skipped);

/// The other kinds, such as "12 frames of TCP, 2 frames of ARP". Empty if there are none.
std::string describe_other_traffic(const SkippedFrames& skipped);

}  // namespace rdmascope
