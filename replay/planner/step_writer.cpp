#include "replay/planner/step_writer.hpp"

#include <numeric>
#include <unordered_set>

#include "engine/wire/checksums.hpp"
#include "replay/planner/addressing.hpp"
#include "replay/planner/peer_keys.hpp"
#include "replay/planner/peer_mads.hpp"
#include "replay/planner/peer_setup.hpp"
#include "replay/planner/peer_work.hpp"

namespace rdmascope::replay {
namespace {

/// Interleaves the conversations as the trace does, as far as the order within each allows. It is a counting sort.
std::vector<QpPacketRef> merge(const std::vector<QpTrace>& conversations, const Trace& trace) {
    const auto for_each_cue = [&](auto visit) {
        for (const QpTrace& conversation : conversations) {
            std::uint32_t place = 0;
            for (const QpPacket& turn : conversation.turns)
                visit(place = std::max(place, turn.place), QpPacketRef{&conversation, &turn});
        }
    };
    std::vector<std::size_t> next;
    next.resize(trace.packets.size());
    for_each_cue([&](std::uint32_t place, const QpPacketRef& /*cue*/) { ++next[place]; });
    std::exclusive_scan(next.begin(), next.end(), next.begin(), std::size_t{0});

    std::vector<QpPacketRef> cues;
    cues.resize(turns_in(conversations));
    for_each_cue([&](std::uint32_t place, const QpPacketRef& cue) { cues[next[place]++] = cue; });
    return cues;
}

/// What differs between a peer that takes commands and one that does not.
class StepWriter {
public:
    StepWriter(Plan& plan, const Trace& trace) : plan_{plan}, trace_{trace} {}
    virtual ~StepWriter() = default;

    void write(std::span<const QpPacketRef> cues) {
        for (const QpPacketRef& cue : cues) {
            prepare(cue);
            if (cue.turn->is_withheld) continue;
            if (cue.turn->is_ours) {
                transmit(cue);
            } else {
                Expect expect{cue.turn->body(), cue.turn->psn, cue.turn->is_optional, cue.turn->after_responses};
                complete(cue, expect);
                add_step(cue, std::move(expect));
            }
        }
    }

protected:
    /// For every turn, withheld or not.
    virtual void prepare(const QpPacketRef& cue) = 0;
    virtual void complete(const QpPacketRef& cue, Transmit& step) = 0;
    virtual void complete(const QpPacketRef& cue, Expect& step) = 0;

    template <typename Action>
    void add_step(const QpPacketRef& cue, Action&& action) {
        plan_.steps.emplace_back(cue.turn->frame(), cue.conversation->id, std::forward<Action>(action),
                                 cue.turn->packet->time);
    }

    Plan& plan_;

private:
    void transmit(const QpPacketRef& cue) {
        const auto& [conversation, turn] = cue;
        Transmit step = transmit_of(*turn->packet, trace_, plan_);
        step.to_peer_qp = turn->body().has_bth() && !is_reserved(turn->body().headers().dest_qp);
        if (conversation->channel.service != Service::ud && turn->is_data()) step.psn = turn->psn;
        complete(cue, step);
        add_step(cue, std::move(step));
    }

    const Trace& trace_;
};

/// The peer's QPs, memory and work are inferred, and become commands.
class TargetSteps final : public StepWriter {
public:
    TargetSteps(Plan& plan, const Trace& trace, std::span<const QpPacketRef> cues, const PlanOptions& options,
                Remarks& remarks)
        : StepWriter{plan, trace},
          budget_{options.memory_limit},
          memory_{cues, plan.channels.size(), plan.peer == PeerKind::agent, budget_},
          options_{options.analysis},
          remarks_{remarks},
          work_(plan.channels.size()) {}

    void inspect_memory() {
        for (auto& [cue, inspection] : memory_.inspections()) add_step(cue, std::move(inspection));
    }

private:
    struct Work {
        std::deque<PeerSend> sends;
        PeerReceives receives;
        std::set<std::pair<CmKind, bool>> cm_seen;
    };

    void prepare(const QpPacketRef& cue) override {
        const auto& [conversation, turn] = cue;
        if (turn == &conversation->turns.front()) begin(cue);
        if (turn->role == Role::cm) prepare_cm(cue);
        if (turn->is(Role::request, peers)) post_sends(cue);
    }

    void complete(const QpPacketRef& cue, Transmit& step) override {
        const auto& [conversation, turn] = cue;
        if (turn->role == Role::request) {
            for (Command& command : memory_.prepare(cue)) add_step(cue, std::move(command));
            memory_.translate(cue, step);
        }
        // Not earlier, so that the copies that drew an RNR NAK draw one again.
        if (!turn->is_taken || !turn->opcode().takes_receive()) return;
        const std::uint64_t size = work_[raw(conversation->id)].receives.size_for(*turn);
        make_room_for_buffer(size, turn->frame());
        add_step(cue, PostReceive{conversation->id, turn->frame(), size});
    }

    void complete(const QpPacketRef& /*cue*/, Expect& /*step*/) override {}

    void add_pkey(PKey pkey) {
        if (std::ranges::find(plan_.peer_pkeys, pkey) == plan_.peer_pkeys.end()) plan_.peer_pkeys.push_back(pkey);
    }

    void begin(const QpPacketRef& cue) {
        const QpTrace& conversation = *cue.conversation;
        if (conversation.channel.transaction) {
            add_pkey(cue.turn->body().headers().pkey);
            add_step(cue, peer_part_in(conversation, remarks_));
            return;
        }
        const Work& work = work_[raw(conversation.id)] = {
            peer_sends(conversation, remarks_), peer_receives(conversation, options_.ud_receive_size, remarks_)};
        plan_.channels[raw(conversation.id)].requests_end = work.sends.empty() ? 0 : work.sends.back().end;
        QpConfig config = peer_qp_config(conversation);
        config.send_depth = static_cast<std::uint32_t>(work.sends.size());
        config.receive_depth = work.receives.count;
        if (conversation.find_cm(CmKind::rej, peers) == nullptr) add_pkey(config.pkey);
        add_step(cue, CreateQp{conversation.id, config});
        if (config.service != Service::ud && conversation.req() == nullptr)
            add_step(cue, ConnectQp{conversation.id, conversation.channel.our_qp, conversation.mtu});
    }

    void prepare_cm(const QpPacketRef& cue) {
        const QpPacket& turn = *cue.turn;
        if (!turn.is_ours) add_pkey(turn.body().headers().pkey);
        const CmKind kind = turn.body().cm().value_or(CmMessage{}).kind;
        if (!work_[raw(cue.conversation->id)].cm_seen.emplace(kind, turn.is_ours).second) return;
        for (Command& command : commands_before(*cue.conversation, turn)) add_step(cue, std::move(command));
    }

    /// Earlier messages go first, also where the capture missed their first sending.
    void post_sends(const QpPacketRef& cue) {
        for (auto& sends = work_[raw(cue.conversation->id)].sends; !sends.empty() && sends.front().psn <= cue.turn->psn;
             sends.pop_front()) {
            make_room_for_buffer(sends.front().command.request.local.length, cue.turn->frame());
            add_step(cue, std::move(sends.front().command));
        }
    }

    /// Work requests give their buffers back, so only the largest counts.
    void make_room_for_buffer(std::uint64_t length, FrameNumber frame) {
        if (length <= largest_buffer_) return;
        budget_.take(length - largest_buffer_, frame);
        largest_buffer_ = length;
    }

    MemoryBudget budget_;
    std::uint64_t largest_buffer_ = 0;
    PeerMemory memory_;
    const AnalysisOptions& options_;
    Remarks& remarks_;
    std::vector<Work> work_;  ///< by channel
};

/// The peer does its own work, with its own data and keys.
class ApplicationSteps final : public StepWriter {
public:
    ApplicationSteps(Plan& plan, const Trace& trace, std::span<const QpPacketRef> cues, Remarks& remarks)
        : StepWriter{plan, trace}, keys_{cues, remarks} {}

private:
    /// Zeros are equal by chance.
    static std::optional<std::uint32_t> digest_of(const QpPacket& turn) {
        const Bytes payload = turn.body().payload();
        const bool is_telling = turn.is_data() && !turn.packet->is_cut() &&
                                std::ranges::adjacent_find(payload, std::not_equal_to{}) != payload.end();
        return is_telling ? std::optional{crc32_of(payload)} : std::nullopt;
    }

    void prepare(const QpPacketRef& cue) override {
        RelativePsn& end = plan_.channels[raw(cue.conversation->id)].requests_end;
        if (cue.turn->is(Role::request, peers)) end = std::max(end, cue.conversation->end_of(*cue.turn));
    }

    void complete(const QpPacketRef& cue, Transmit& step) override {
        keys_.translate(cue, step);
        if (const auto digest = digest_of(*cue.turn)) supplied_.insert(*digest);
    }

    void complete(const QpPacketRef& cue, Expect& step) override {
        const auto digest = digest_of(*cue.turn);
        step.checks_data = digest && supplied_.contains(*digest);
        step.adverts = keys_.adverts_in(cue);
        // When an application posts its receives is a race.
        step.is_optional |= cue.turn->is_answer(Answer::rnr_nak);
    }

    PeerKeys keys_;
    std::unordered_set<std::uint32_t> supplied_;
};

}  // namespace

Transmit transmit_of(const TracePacket& packet, const Trace& trace, const Plan& plan) {
    return {.body = with_planned_addresses(packet.body, trace, plan),
            .faults = packet.faults,
            .traffic_class = packet.traffic_class};
}

void write_steps(Plan& plan, const Trace& trace, const std::vector<QpTrace>& conversations, const PlanOptions& options,
                 Remarks& remarks) {
    for (const QpTrace& conversation : conversations) {
        plan.channels.push_back(conversation.channel);
        plan.channels.back().mtu = conversation.mtu;
    }
    const std::vector<QpPacketRef> cues = merge(conversations, trace);
    if (plan.peer == PeerKind::application) {
        ApplicationSteps{plan, trace, cues, remarks}.write(cues);
        return;
    }
    TargetSteps writer{plan, trace, cues, options, remarks};
    writer.write(cues);
    writer.inspect_memory();
}

}  // namespace rdmascope::replay
