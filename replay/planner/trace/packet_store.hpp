// Keeps the packets of a trace between the passes of a replay: the latest in memory, and the others in a temporary
// file. If the capture can be read again, a long payload stays there.
#pragma once

#include <functional>
#include <map>

#include "engine/analysis/events/finding.hpp"
#include "engine/scratch/scratch_file.hpp"
#include "replay/planner/trace/trace_packet.hpp"

namespace rdmascope::replay {

/// A capture that can be read any number of times.
struct RereadableCapture {
    /// Gives the next frame, which lasts until the next call. Null at the end.
    using NextFrame = std::function<const Frame*()>;

    std::string name;
    std::function<NextFrame()> open;
};

/// A reader that needs only the lengths of the data is much faster. MADs are always whole.
enum class Detail : std::uint8_t { outlines, whole_packets };

class PacketStore {
public:
    explicit PacketStore(std::optional<RereadableCapture> capture) : capture_{std::move(capture)} {}

    // These two see the first pass.
    void add(const Observed& observed, bool is_ours, Party party);
    void found(const Finding& finding);

    /// The store must outlive it.
    class Reader {
    public:
        Reader(const PacketStore& store, Detail detail) : store_{store}, detail_{detail} {}

        /// The packet lacks what comes from the analysis. Nothing at the end. Throws if the capture has changed.
        std::optional<TracePacket> next();

    private:
        struct Head;
        friend class PacketStore;

        Bytes next_block();
        Bytes take(std::size_t size);
        Body body_of(const Head& head, Bytes kept);
        Bytes read_again(const Head& head, Bytes kept);
        Bytes as_sent(const Frame& frame);

        const PacketStore& store_;
        Detail detail_;
        BodyArena arena_;
        ByteVector block_;
        Bytes rest_;
        std::size_t blocks_read_ = 0;
        std::uint64_t offset_ = 0;
        RereadableCapture::NextFrame next_frame_;
        ByteVector repaired_;
    };

private:
    std::optional<RereadableCapture> capture_;
    ScratchFile file_;
    std::vector<std::size_t> stored_sizes_;  ///< of the blocks in the file
    ByteVector latest_;
    std::map<FrameNumber, std::pair<std::size_t, std::uint8_t>> flipped_bits_;  ///< the offset and the bit
};

}  // namespace rdmascope::replay
