#include "replay/planner/planner.hpp"

#include "replay/planner/addressing.hpp"
#include "replay/planner/step_writer.hpp"
#include "replay/planner/stream/planned_packets.hpp"

namespace rdmascope::replay {
namespace {

/// What every reader of a plan's steps starts from.
struct Groundwork {
    Trace trace;
    PlanOptions options;
    Survey survey;
};

class StatefulSteps {
public:
    explicit StatefulSteps(std::shared_ptr<const Groundwork> from)
        : from_{std::move(from)},
          packets_{from_->trace,          from_->survey.sidr_qps, from_->options,
                   Detail::whole_packets, surveyed_remarks_,      from_->survey.plan.channels},
          writer_{from_->options.peer == PeerKind::application ? make_application_writer(from_->trace, from_->survey)
                                                               : make_command_writer(from_->trace, from_->survey)} {}

    std::optional<StepBatch> next() {
        BatchExtent extent;
        while (const auto slice = packets_.next()) {
            writer_->write(slice->order);
            extent = {std::max(extent.reach, slice->extent.reach), slice->extent.horizon, slice->extent.progress};
            if (slice->ends_window) return StepBatch{writer_->take_steps(packets_.has_ended()), extent};
        }
        return std::nullopt;
    }

private:
    std::shared_ptr<const Groundwork> from_;
    Remarks surveyed_remarks_;
    PlannedPackets packets_;
    std::unique_ptr<StepWriter> writer_;
};

/// Our packets as they are.
class RawSteps {
public:
    explicit RawSteps(std::shared_ptr<const Groundwork> from)
        : from_{std::move(from)}, reader_{from_->trace, Detail::whole_packets} {}

    std::optional<StepBatch> next() {
        StepBatch batch;
        const std::size_t size = sent_ == 0 ? from_->options.window_size : cached_batch_size;
        for (std::size_t bytes = 0; bytes < size;) {
            const auto packet = reader_.next();
            if (!packet) break;
            if (!packet->is_ours) continue;
            Transmit transmit = transmit_of(*packet, from_->trace, from_->survey.plan);
            if (packet->source_port != 0) transmit.source_port = packet->source_port;
            batch.steps.push_back({packet->frame, ChannelId{}, std::move(transmit), packet->time});
            bytes += packet->body.size() + sizeof(Step);
        }
        batch.extent.progress =
            static_cast<double>(sent_ += batch.steps.size()) / static_cast<double>(from_->trace.packets.ours);
        return batch.steps.empty() ? std::nullopt : std::optional{std::move(batch)};
    }

private:
    /// The first batch is a window, so that it holds a short trace. Later ones fit in the processor's cache.
    static constexpr std::size_t cached_batch_size = std::size_t{256} << 10;

    std::shared_ptr<const Groundwork> from_;
    PacketReader reader_;
    std::uint64_t sent_ = 0;
};

/// The first pass has seen all that a raw replay needs to know.
Survey survey_raw(const Trace& trace, const PlanOptions& options, Remarks& remarks) {
    const PacketCounts& packets = trace.packets;
    Survey survey{.plan = {.peer = PeerKind::unheard, .channels = {Channel{}}},
                  .fits_one_window = packets.ours * (packets.largest_size + sizeof(Step)) < options.window_size};
    choose_addresses(survey.plan, trace);
    if (packets.ours == 0)
        throw InputError{fmt::format("{} sends nothing to {}", to_string(trace.ours), to_string(trace.peer))};
    if (packets.cut > 0) remarks.add(zeros_for_cut_payload, packets.first_cut, packets.cut);
    return survey;
}

void remark_on_left_out(const LeftOutPackets& left_out, Remarks& remarks) {
    const auto add = [&](std::uint64_t count, std::string_view text) {
        if (count > 0) remarks.add(text, 0, count);
    };
    add(left_out.of_other_clients, "left out: the peer's other clients; --as all --with PEER plays them all at once");
    add(left_out.of_other_hosts, "left out: packets between other hosts; use --as and --with to choose the hosts");
    add(left_out.multicast, "left out: multicast, because of --no-multicast, or because an interface needs --group");
}

template <typename Steps>
NextBatch start_steps(const std::shared_ptr<const Groundwork>& from) {
    return [steps = std::make_shared<Steps>(from)] { return steps->next(); };
}

}  // namespace

Plan plan_replay(Trace trace, const PlanOptions& options, Remarks& remarks) {
    const bool is_raw = options.peer == PeerKind::unheard;
    const auto groundwork = std::make_shared<Groundwork>(Groundwork{std::move(trace), options});
    const Trace& kept = groundwork->trace;
    groundwork->survey = is_raw ? survey_raw(kept, options, remarks) : survey_trace(kept, groundwork->options, remarks);
    remark_on_left_out(kept.hosts.left_out, remarks);

    Plan plan = groundwork->survey.plan;
    plan.our_largest = {kept.packets.largest_size, kept.packets.largest};
    const auto make_steps = [groundwork, is_raw] {
        return is_raw ? start_steps<RawSteps>(groundwork) : start_steps<StatefulSteps>(groundwork);
    };
    if (groundwork->survey.fits_one_window) {
        plan.steps = make_steps()().value().steps;
    } else {
        plan.make_steps = make_steps;
    }
    return plan;
}

}  // namespace rdmascope::replay
