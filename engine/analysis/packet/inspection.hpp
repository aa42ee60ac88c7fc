// What can be said of a frame without the frames before it. Nothing here is shared, so any thread may do it.
#pragma once

#include "engine/analysis/events/finding.hpp"
#include "engine/analysis/events/options.hpp"

namespace rdmascope {

/// After decode(): the rules that one packet can trip.
void inspect(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out);

/// The same without the notes on how it was captured. A capture gets each once, and most of its packets
/// would repeat them, so they are left to the second stage.
void find_faults(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out);

/// A run of frames, ready for the second stage. It borrows them, and reuses its memory for the next run.
class InspectedFrames {
public:
    struct Entry {
        explicit Entry(const Frame& frame) : packet{decode(frame)} {}

        std::uint32_t flow_hash = 0;
        std::uint32_t fault_count = 0;
        std::optional<Packet> packet;
    };

    void inspect(std::span<const Frame> frames, const AnalysisOptions& options);

    std::span<const Frame> frames() const { return frames_; }
    std::span<const Entry> entries() const { return entries_; }  ///< one for each frame
    std::span<const Finding> faults() const { return faults_; }  ///< of one entry after another

private:
    std::span<const Frame> frames_;
    std::vector<Entry> entries_;
    std::vector<Finding> faults_;
};

}  // namespace rdmascope
