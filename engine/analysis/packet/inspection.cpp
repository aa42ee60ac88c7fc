#include "engine/analysis/packet/inspection.hpp"

#include "engine/analysis/packet/envelope_rules.hpp"
#include "engine/analysis/packet/flow_key.hpp"
#include "engine/analysis/packet/header_rules.hpp"

namespace rdmascope {

void inspect(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out) {
    rules::note_cut(on, out);
    rules::note_udp_checksum(on, out);
    find_faults(on, options, out);
}

void find_faults(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out) {
    rules::check_envelope(on, out);
    rules::check_headers(on, options, out);
}

void InspectedFrames::inspect(std::span<const Frame> frames, const AnalysisOptions& options) {
    frames_ = frames;
    entries_.clear();
    faults_.clear();
    for (const Frame& frame : frames) {
        Entry& entry = entries_.emplace_back(frame);
        if (!entry.packet) continue;
        const std::size_t before = faults_.size();
        find_faults({*entry.packet, frame.number, frame.time}, options, faults_);
        entry.fault_count = static_cast<std::uint32_t>(faults_.size() - before);
        entry.flow_hash = FlowKey::of(*entry.packet).hash();
    }
}

}  // namespace rdmascope
