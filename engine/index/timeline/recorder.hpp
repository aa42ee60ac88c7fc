#pragma once

#include <map>

#include "engine/index/timeline/timeline.hpp"

namespace rdmascope {

/// Runs the analyser over a capture, and keeps what it says.
class TimelineRecorder final : private IndexBuilder {
public:
    explicit TimelineRecorder(const AnalysisOptions& options = {}) : analyser_{options, *this} {}

    /// Frames are numbered from 1, without gaps. Throws beyond 2^31 of them.
    void add(const Frame& frame, const std::optional<Packet>& decoded);
    void add(const InspectedFrames& inspected);
    Timeline finish() &&;

private:
    void found(const Finding& finding) override;

    void add_record(const Frame& frame, bool is_rdma);
    void index_findings();

    Timeline timeline_;
    std::map<const Rule*, RuleTally> tallies_;
    Analyser analyser_;
};

}  // namespace rdmascope
