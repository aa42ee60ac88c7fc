#include "engine/analysis/first_stage.hpp"

#include "engine/analysis/flow_key.hpp"
#include "engine/analysis/rules/envelope_rules.hpp"
#include "engine/analysis/rules/header_rules.hpp"
#include "engine/analysis/rules/limit_rules.hpp"

namespace rdmascope {

void inspect(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out) {
    rules::note_cut(on, out);
    rules::note_udp_checksum(on, out);
    rules::check_envelope(on, out);
    rules::check_headers(on, options, out);
}

void find_faults(const Frame& frame, const std::optional<Packet>& packet, const AnalysisOptions& options,
                 std::vector<Finding>& out) {
    if (packet) {
        const Observed on{*packet, frame.number, frame.time};
        rules::check_envelope(on, out);
        rules::check_headers(on, options, out);
    } else if (const Content why = find_innermost(frame.link, frame.bytes).kind.content;
               why == Content::too_many_layers) {
        out.push_back(rules::make_note(rules::Limit::layers, max_layers, {frame.number, frame.time}));
    } else if (why == Content::too_many_ip_options) {
        out.push_back(rules::make_note(rules::Limit::ip_option_bytes, max_ip_option_bytes, {frame.number, frame.time}));
    }
}

void InspectedFrames::inspect(std::span<const Frame> frames, const AnalysisOptions& options) {
    frames_ = frames;
    entries_.clear();
    faults_.clear();
    for (const Frame& frame : frames) {
        Entry& entry = entries_.emplace_back(frame);
        const std::size_t before = faults_.size();
        find_faults(frame, entry.packet, options, faults_);
        entry.fault_count = static_cast<std::uint32_t>(faults_.size() - before);
        if (entry.packet) entry.flow_hash = FlowKey::of(*entry.packet).hash();
    }
}

}  // namespace rdmascope
