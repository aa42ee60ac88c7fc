// Frames in, events out. Every front end sees a capture through this class, so they cannot disagree.
#pragma once

#include "engine/analysis/cm/cm_tracker.hpp"
#include "engine/analysis/conclusions.hpp"
#include "engine/analysis/congestion/pause_tracker.hpp"
#include "engine/analysis/congestion/remarks.hpp"
#include "engine/analysis/culprits/measurements.hpp"
#include "engine/analysis/events/root_cause.hpp"
#include "engine/analysis/fabric/host_tracker.hpp"
#include "engine/analysis/flow/exact_check.hpp"
#include "engine/analysis/flow/mirror_detector.hpp"
#include "engine/analysis/flow/path_survey.hpp"
#include "engine/analysis/flow/release_policy.hpp"
#include "engine/analysis/mad/mad_tracker.hpp"
#include "engine/analysis/packet/inspection.hpp"
#include "engine/analysis/packet/skipped_frames.hpp"
#include "engine/analysis/protocols/protocol_tracker.hpp"
#include "engine/analysis/sample_tracker.hpp"
#include "engine/analysis/verdict/summaries.hpp"
#include "engine/wire/sflow.hpp"

namespace rdmascope {

struct Totals {
    std::uint64_t frames = 0;
    std::uint64_t rdma_packets = 0;  ///< without mirror copies
    std::uint64_t mirror_copies = 0;
    std::uint64_t cut_packets = 0;
    std::uint64_t opaque_packets = 0;    ///< RD and vendor opcodes, which get framing and ICRC checks only
    std::uint64_t sampled_packets = 0;   ///< sFlow samples, of which one frame may hold several
    std::uint64_t cut_before_bth = 0;    ///< so they belong to no connection
    std::size_t snap_length_needed = 0;  ///< if the capture has cut a header that a verdict depends on
    Time start{};                        ///< of the earliest frame
    Time end{};                          ///< of the latest
    SkippedFrames skipped;
};

/// What gives its memory back. Its findings have all been final, and it can be read until the listener returns.
struct Release {
    const Ended& ended;
    Summaries connections;
    std::vector<Transaction> transactions;
};

class Analyser {
public:
    Analyser(const AnalysisOptions& options, Sink& sink) : options_{options}, sink_{sink} {}
    Analyser(const Analyser&) = delete;
    Analyser& operator=(const Analyser&) = delete;

    /// Frames come in capture order, with rising numbers. Their bytes are not kept.
    void add(const Frame& frame) { add(frame, decode(frame)); }
    void add(std::span<const Frame> batch);

    /// For a caller that has run decode().
    void add(const Frame& frame, const std::optional<Packet>& packet);

    /// The fastest way. They must have been inspected with options().
    void add(const InspectedFrames& inspected);

    // These two are for a live capture.
    /// No frame has come up to this time.
    void pass_silence(Time now);

    /// Frames have been dropped at some time between these. Calls come in order.
    void note_drops(Time from, Time until) { drops_.add(from, until - from); }

    /// Before finish(). Names from the options outrank these.
    void add_host_names(const HostNames& names) { options_.host_names.add(names); }

    /// From now on, connections that have ended or are idle give their memory back. The listener sees each of them
    /// first. It is then gone from the table and the summaries, and the ids of its flows are used again. The root
    /// causes, remarks and measurements still cover it. With `is_selected`, they may leave out other connections.
    void release_to(std::function<void(Release)> listener, const KeptConnections& kept = {},
                    IsSelected is_selected = {});

    /// No frame follows: makes every finding final and gives every flow a connection.
    void finish();

    const AnalysisOptions& options() const { return options_; }
    /// The finding that says so, once the capture has outgrown a limit and its connections are no longer followed.
    const std::optional<Finding>& overflow() const { return overflow_; }

    const Totals& totals() const { return totals_; }
    std::size_t connection_count() const { return table_.connection_count(); }
    ConnectionSummary connection(ConnectionId id) const;
    std::vector<ConnectionSummary> connections() const;
    Summaries summaries() const { return {table_, pauses_.pausers(), options_.host_names}; }

    std::vector<Remark> remarks() const;

    /// The most damaging first. For after finish().
    std::vector<RootCause> root_causes() const;

    /// What `merge` needs to compare the hosts of this capture with those of others. For after finish().
    fabric::Measurements measurements() const;

    std::vector<PauseSummary> pauses() const { return pauses({totals_.start, totals_.end}); }
    std::vector<PauseSummary> pauses(const TimeWindow& time) const { return pauses_.summarise(time.from, time.until); }
    std::span<const Pauser> pausers() const { return pauses_.pausers(); }
    const HostTracker& hosts() const { return hosts_; }
    const ConnectionTable& table() const { return table_; }
    const std::vector<Transaction>& transactions() const { return mads_.transactions(); }

private:
    void add(const Frame& frame, const std::optional<Packet>& packet, std::span<const Finding> faults);
    void add_copy(const Observed& on, FrameNumber original);
    void add_packet(const Observed& on, std::span<const Finding> faults, LinkType link, bool may_be_copy);
    const Packet& undo_flipped_bit(const Observed& on, LinkType link);
    void count_cut(const Packet& packet, const Owner& owner);
    void add_other(const Frame& frame);
    void skip(FrameKind kind, const Frame& frame, bool is_mirrored);
    void add_sample(const SflowSample& sample);
    Owner follow(const Observed& on, MirrorDoubt doubt);
    void follow_fabric(Flow& flow, const Observed& on);
    void check_limits(const Observed& on);
    void note_if_resumed(const Flow& flow, const Observed& on);

    std::size_t load() const {
        return table_.held_flows().size() + ReleasePolicy::load_of_an_attempt * cm_.attempt_count() +
               transactions().size();
    }
    void release(const Moment& at);
    void finish_layers(Ended& ended, Time now);
    void forget(const Ended& ended);
    void bound_conclusions(const Moment& at);
    void report_reconnect_loops(const Ended& ended);
    Conclusions::Facts facts() const;

    AnalysisOptions options_;
    Sink& sink_;
    Totals totals_;
    ConnectionTable table_{options_, sink_};
    FindingQueue findings_{options_, table_, sink_};
    OtherFrames other_frames_;
    ProtocolTracker protocols_{table_, findings_, sink_};
    FlowTracker flows_{options_.limits, table_, other_frames_, findings_, protocols_, sink_};
    CmTracker cm_{table_, flows_, findings_, sink_};
    MadTracker mads_{table_, findings_, sink_};
    PauseTracker pauses_{options_, table_};
    HostTracker hosts_;
    MirrorDetector mirrors_{table_};
    ExactCheck exact_;
    SampleTracker samples_;
    PathSurveyor paths_{table_, other_frames_, findings_};
    ReconnectLoops unfinished_loops_;  ///< of connections that were closed with requests outstanding
    Conclusions conclusions_;
    std::optional<ReleasePolicy> release_policy_;
    std::function<void(Release)> release_listener_;
    IsSelected is_selected_;
    std::vector<IcmpReport> stray_icmp_;  ///< about packets of no connection
    std::vector<Finding> faults_;
    std::vector<Finding> raised_;
    ByteVector repaired_;
    std::optional<Packet> as_sent_;  ///< in those bytes
    std::optional<Finding> overflow_;
    AccruedTime drops_{4096};
    bool has_noted_dc_ = false;
};

}  // namespace rdmascope
