#include "replay/planner/survey.hpp"

#include "replay/planner/addressing.hpp"
#include "replay/planner/peer/peer_mads.hpp"
#include "replay/planner/peer/peer_setup.hpp"
#include "replay/planner/peer/peer_work.hpp"
#include "replay/planner/stream/planned_packets.hpp"

namespace rdmascope::replay {
namespace {

[[noreturn]] void refuse_trace(const Trace& trace, const Remarks& remarks) {
    std::string reasons;
    for (const Remark& remark : remarks.all())
        reasons += fmt::format("\n  from frame {}, {}", remark.frame, remark.text);
    throw InputError{fmt::format("nothing between {} and {} can be replayed{}:{}", to_string(trace.ours),
                                 to_string(trace.peer), other_hosts_hint(trace), reasons)};
}

/// What all stretches of one QP add up to.
struct QpTotals {
    /// It has the latest channel, and only the packets that the set-up depends on: the first packet, the handshake, the
    /// first data from each host, and our first request with an R_Key.
    QpTrace outline;
    std::array<bool, 2> has_data_from{};
    bool has_key_use = false;

    RelativePsn requests_end = 0;
    std::uint64_t sends = 0;
    std::uint64_t receives = 0;
    std::uint64_t receive_size = 0;
    std::uint64_t max_in_flight = 0;  ///< an upper bound, in packets

    void add_to_outline(const QpTrace& stretch) {
        outline.id = stretch.id;
        outline.channel = stretch.channel;
        outline.summary = stretch.summary;
        for (const QpPacket& packet : stretch.packets) {
            const bool is_first_data =
                packet.is_data() && !std::exchange(has_data_from.at(packet.is_ours ? 1 : 0), true);
            const bool is_first_key_use = !has_key_use && key_used_by(packet);
            has_key_use |= is_first_key_use;
            const bool is_handshake =
                packet.role == Role::cm && outline.find_cm(packet.body.cm().value().kind, packet.is_ours) == nullptr;
            if (outline.packets.empty() || is_first_data || is_first_key_use || is_handshake)
                outline.packets.emplace_back(packet).body = packet.body.detached();
        }
    }
};

class Surveyor {
public:
    Surveyor(const Trace& trace, const PlanOptions& options, Remarks& remarks)
        : trace_{trace},
          options_{options},
          remarks_{remarks},
          budget_{options.memory_limit},
          regions_{options.peer == PeerKind::agent, budget_} {}

    Survey run() && {
        survey_.plan.peer = options_.peer;
        choose_addresses(survey_.plan, trace_);
        survey_.sidr_qps = qps_of_sidr_exchanges(trace_);
        // Only a real peer's set-up can depend on the data.
        const Detail detail = options_.peer == PeerKind::builtin ? Detail::outlines : Detail::whole_packets;
        std::uint64_t slices = 0;
        for (PlannedPackets packets{trace_, survey_.sidr_qps, options_, detail, remarks_};
             const auto slice = packets.next(); ++slices) {
            for (const QpPacketRef& ref : slice->order) follow(ref);
        }
        survey_.fits_one_window = slices == 1;
        if (qps_.empty()) refuse_trace(trace_, remarks_);

        std::vector<QpTrace> outlines;
        outlines.reserve(qps_.size());
        for (QpTotals& qp : qps_) {
            qp.outline.channel.requests_end = qp.requests_end;
            outlines.push_back(std::move(qp.outline));
        }
        choose_our_qpns(outlines, trace_.peer);
        const bool is_reliable =
            std::ranges::any_of(outlines, [](const QpTrace& it) { return it.channel.is_reliable(); });
        if (is_reliable && trace_.packets.ours == trace_.packets.all)
            remarks_.add(
                "the trace has no packet from the peer, so any response from the target counts as a divergence");
        if (takes_commands()) {
            choose_set_up(outlines);
        } else {
            find_advertised_values(outlines);
        }
        return std::move(survey_);
    }

private:
    bool takes_commands() const { return options_.peer != PeerKind::application; }

    void follow(const QpPacketRef& ref) {
        const auto& [stretch, packet] = ref;
        if (raw(stretch->id) >= qps_.size()) qps_.resize(raw(stretch->id) + std::size_t{1});
        QpTotals& qp = qps_[raw(stretch->id)];
        if (ref.starts_stretch()) qp.add_to_outline(*stretch);
        if (takes_commands()) {
            if (ref.starts_stretch()) count_work(*stretch, qp);
            regions_.follow(ref);
            if (packet->is_executed && packet->opcode().takes_receive()) reserve_buffer(qp.receive_size, packet->frame);
            if (packet->is(Role::cm, peers)) add_pkey(packet->headers().pkey);
            return;
        }
        if (packet->is(Role::request, peers)) qp.requests_end = std::max(qp.requests_end, stretch->end_of(*packet));
        if (const auto use = key_used_by(*packet)) used_keys_.insert(use->key);
    }

    void count_work(const QpTrace& stretch, QpTotals& qp) {
        if (stretch.channel.transaction) {
            add_pkey(stretch.packets.front().headers().pkey);
            mad_command_for(stretch, remarks_);
            return;
        }
        for (const PeerSend& send : peer_sends(stretch, remarks_)) {
            ++qp.sends;
            qp.requests_end = send.end;
            reserve_buffer(send.command.request.local.length, send.command.request.id);
        }
        const PeerReceives receives = peer_receives(stretch, options_.analysis.ud_receive_size, remarks_);
        qp.receives += receives.count;
        qp.receive_size = std::max(qp.receive_size, receives.usual_size);
        qp.max_in_flight = std::max<std::uint64_t>(qp.max_in_flight, stretch.backlog + stretch.packets.size());
    }

    /// The buffer of a work request is freed when it completes, so only the largest buffer counts.
    void reserve_buffer(std::uint64_t length, FrameNumber frame) {
        if (length <= largest_buffer_) return;
        budget_.take(length - largest_buffer_, frame);
        largest_buffer_ = length;
    }

    void add_pkey(PKey pkey) {
        std::vector<PKey>& pkeys = survey_.plan.peer_pkeys;
        if (std::ranges::find(pkeys, pkey) == pkeys.end()) pkeys.push_back(pkey);
    }

    /// A real device may fall behind the replay, so its queues get room for all work, as far as the device has it.
    std::uint32_t depth_for(std::uint64_t work, const QpTotals& qp) const {
        const std::uint64_t limit = options_.peer == PeerKind::builtin ? qp.max_in_flight : UINT32_MAX;
        return static_cast<std::uint32_t>(std::min(work, limit));
    }

    void choose_set_up(std::span<const QpTrace> outlines) {
        for (const QpTrace& outline : outlines) {
            const QpTotals& qp = qps_[raw(outline.id)];
            QpConfig config = peer_qp_config(outline);
            config.send_depth = depth_for(qp.sends, qp);
            config.receive_depth = depth_for(qp.receives, qp);
            if (!outline.channel.transaction && outline.find_cm(CmKind::rej, peers) == nullptr) add_pkey(config.pkey);
            const QpPacket& first = outline.packets.front();
            survey_.qps.push_back({{first.frame, first.time}, config, qp.receive_size});
            survey_.plan.channels.push_back(outline.channel);
        }
        survey_.regions = regions_.regions();
    }

    void find_advertised_values(std::vector<QpTrace>& outlines) {
        survey_.advertised = std::make_unique<AdvertisedValues>(trace_, outlines, used_keys_, options_);
        if (!used_keys_.empty()) find_adverts(survey_.advertised->keys);
        for (const QpTrace& outline : outlines) survey_.plan.channels.push_back(outline.channel);
        survey_.advertised->tcp_steps = survey_.advertised->side_channels.add_to(survey_.plan, remarks_);
        for (const QpTrace& outline : outlines) {
            if (outline.channel.is_set_up_by_hand() && !outline.channel.uses_side_channel)
                remarks_.add(
                    "neither CM nor a side channel sets up this connection, so the target must use the recorded QPNs "
                    "and PSNs",
                    outline.packets.front().frame);
        }
    }

    /// Only now are the keys known that must be looked for, so this takes another pass.
    void find_adverts(PeerKeys& keys) {
        Remarks already_made;
        for (PlannedPackets packets{trace_, survey_.sidr_qps, options_, Detail::whole_packets, already_made};
             const auto slice = packets.next();) {
            for (const QpPacketRef& ref : slice->order) {
                if (!keys.follow(ref) && key_used_by(*ref.packet))
                    remarks_.add(
                        "the R_Key and address are sent as recorded, because they were not found in the peer's earlier "
                        "packets",
                        ref.packet->frame);
            }
        }
    }

    const Trace& trace_;
    const PlanOptions& options_;
    Remarks& remarks_;
    Survey survey_;
    std::vector<QpTotals> qps_;  ///< by channel

    MemoryBudget budget_;
    std::uint64_t largest_buffer_ = 0;
    PeerRegions regions_;
    std::unordered_set<MemoryKey> used_keys_;
};

}  // namespace

Survey survey_trace(const Trace& trace, const PlanOptions& options, Remarks& remarks) {
    return Surveyor{trace, options, remarks}.run();
}

}  // namespace rdmascope::replay
