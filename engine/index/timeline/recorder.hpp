#pragma once

#include <map>

#include "engine/index/timeline/timeline.hpp"

namespace rdmascope {

/// Listens to an analyser, and keeps what it says.
class TimelineBuilder : public IndexBuilder {
public:
    /// An analyser does not tell where a frame is in its file, nor of frames without RDMA. This call adds both.
    void add_record(const Frame& frame, bool is_rdma);

    void found(const Finding& finding) override;

    /// For when the analyser has finished.
    Timeline take_timeline(const Analyser& analyser);

private:
    void index_findings();

    Timeline timeline_;
    std::map<const Rule*, RuleTally> tallies_;
};

/// Runs an analyser of its own over a capture.
class TimelineRecorder {
public:
    explicit TimelineRecorder(const AnalysisOptions& options = {}) : analyser_{options, builder_} {}

    /// Frames are numbered from 1, without gaps. Throws beyond 2^31 of them.
    void add(const Frame& frame, const std::optional<Packet>& decoded);
    void add(const InspectedFrames& inspected);
    void add_host_names(const HostNames& names) { analyser_.add_host_names(names); }
    Timeline finish() &&;

private:
    TimelineBuilder builder_;
    Analyser analyser_;
};

}  // namespace rdmascope
