// What the analyser makes of a storage capture.
#pragma once

#include <fmt/format.h>

#include "tests/unit/support/storage.hpp"

namespace rdmascope::test::storage {

struct Study : Analysis {
    explicit Study(const Talk& talk, std::size_t snap_length = SIZE_MAX) {
        Analyser analyser{{}, *this};
        for (Frame frame : talk.recording.frames()) {
            frame.cut_off = frame.bytes.size() - clip(frame.bytes, 0, snap_length).size();
            frame.bytes = clip(frame.bytes, 0, snap_length);
            analyser.add(frame);
        }
        analyser.finish();
        connections = analyser.connections();
        causes = analyser.root_causes();
        totals = analyser.summaries().operations();
    }

    void operation(Protocol /*protocol*/, const OperationRecord& operation) override {
        if (operation.request.frame != 0) operations[operation.request.frame] = operation;
    }

    /// Of the first connection; empty if it has none.
    std::string_view protocol() const {
        const auto& summary = connections.at(0).protocol;
        return summary && summary->protocol ? info(*summary->protocol).id : "";
    }

    const ProtocolSummary& summary() const { return *connections.at(0).protocol; }
    Verdict verdict() const { return connections.at(0).verdict; }
    const OperationRecord& last() const { return operations.rbegin()->second; }

    /// Such as "Read LBA 256: failed".
    std::vector<std::string> outcomes() const {
        std::vector<std::string> lines;
        lines.reserve(operations.size());
        for (const auto& [frame, it] : operations)
            lines.push_back(fmt::format("{}: {}", label_of(it.name, it.extent), to_string(it.outcome)));
        return lines;
    }

    /// Such as "nfs-error: The NFS server ...".
    std::vector<std::string> told_causes() const {
        std::vector<std::string> lines;
        lines.reserve(causes.size());
        for (const RootCause& it : causes) lines.push_back(fmt::format("{}: {} {}", it.kind->id, it.message, it.check));
        return lines;
    }

    std::map<FrameNumber, OperationRecord> operations;  ///< by request
    std::vector<RootCause> causes;
    OperationTotals totals;
};

/// Each frame of a recording adds 10 us.
inline auto is_about(Duration duration) {
    return testing::Optional(testing::AllOf(testing::Ge(duration - 200us), testing::Le(duration + 200us)));
}

}  // namespace rdmascope::test::storage
