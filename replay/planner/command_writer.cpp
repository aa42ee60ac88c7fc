// The steps for a target that takes commands.

#include "replay/planner/peer/peer_mads.hpp"
#include "replay/planner/peer/peer_memory.hpp"
#include "replay/planner/peer/peer_setup.hpp"
#include "replay/planner/peer/peer_work.hpp"
#include "replay/planner/step_writer.hpp"

namespace rdmascope::replay {
namespace {

class CommandWriter final : public StepWriter {
public:
    CommandWriter(const Trace& trace, const Survey& survey)
        : StepWriter{trace, survey},
          regions_{survey.plan.peer == PeerKind::agent, surveyed_budget_},
          memory_{survey.regions, survey.qps.size()},
          is_registered_(survey.regions.size()),
          work_(survey.qps.size()),
          path_settings_{.ack_timeout = ack_timeout_without_cm(trace, survey.plan.peer)} {
        if (survey.plan.peer == PeerKind::agent) allocate_first();
    }

private:
    struct Work {
        bool has_qp = false;
        std::vector<PeerSend> sends;  ///< still to be posted, the next one last
        const QpPacket* refused = nullptr;
        std::uint64_t refused_size = 0;
        std::set<std::pair<CmKind, bool>> cm_seen;
    };

    /// A device may fail to create a QP or to register a region. That should happen before any packet is sent.
    void allocate_first() {
        for (std::uint32_t id = 0; id < work_.size(); ++id) {
            if (!survey_.plan.channels[id].transaction) create_qp(ChannelId{id});
        }
        for (std::uint32_t id = 0; id < survey_.regions.size(); ++id) {
            if (!survey_.regions[id].invalidated_on) register_region(RegionId{id});
        }
        std::ranges::stable_sort(steps_, {}, &Step::frame);
    }

    void create_qp(ChannelId id) {
        if (std::exchange(work_[raw(id)].has_qp, true)) return;
        const QpSetUp& qp = survey_.qps[raw(id)];
        CreateQp command{id, qp.config};
        if (const auto group = survey_.plan.channels[raw(id)].group)
            command.group = survey_.plan.groups.at(raw(*group));
        steps_.push_back({qp.first_packet.frame, id, Command{command}, qp.first_packet.time});
    }

    /// For a command that may have to name the other end of this packet.
    void add_command(const QpPacketRef& ref, Command command) {
        const Plan& plan = survey_.plan;
        const Party party = ref.party();
        if (RemoteHost* host = remote_host_in(command)) {
            if (party.group && !ref.packet->is_ours) {
                *host = plan.groups.at(raw(*party.group));
            } else if (plan.client_count() > 1) {
                *host = plan.address_of(party.client);
            }
        }
        add_step(ref, std::move(command));
    }

    void register_region(std::optional<RegionId> id) {
        if (!id || is_registered_[raw(*id)]) return;
        is_registered_[raw(*id)] = true;
        const InferredRegion& region = survey_.regions[raw(*id)];
        steps_.push_back({region.used_at.frame, region.used_on, Command{region.command(*id)}, region.used_at.time});
    }

    void prepare(const QpPacketRef& ref) override {
        const auto& [qp, packet] = ref;
        if (ref.starts_stretch()) begin_stretch(ref);
        named_ = regions_.follow(ref);
        if (packet->role == Role::cm) prepare_cm(ref);
        if (packet->is(Role::request, peers)) post_sends(ref);
        if (packet->is(Role::request, ours) && (!packet->is_withheld || packet->is_executed)) prepare_request(ref);
        if (ref.ends_stretch()) memory_.end_stretch(*qp);
    }

    void complete(const QpPacketRef& ref, Transmit& step) override {
        if (const auto id = named_.accessed)
            step.memory = {*id, ref.packet->headers().address - survey_.regions[raw(*id)].first};
        step.invalidates = named_.invalidated;
    }

    void complete(const QpPacketRef& ref, Expect& step) override { step.checks_data = !ref.packet->has_unknown_data; }

    void finish() override { std::ranges::move(memory_.inspections(), std::back_inserter(steps_)); }

    void begin_stretch(const QpPacketRef& ref) {
        const QpTrace& qp = *ref.qp;
        if (qp.channel.transaction) {
            add_command(ref, mad_command_for(qp, surveyed_remarks_));
            return;
        }
        memory_.begin_stretch(qp);
        Work& work = work_[raw(qp.id)];
        std::vector<PeerSend> sends = peer_sends(qp, surveyed_remarks_);
        work.sends.insert(work.sends.begin(), std::make_move_iterator(sends.rbegin()),
                          std::make_move_iterator(sends.rend()));
        // A fatal NAK ends the connection, so only the last stretch can have one.
        if (qp.is_last) {
            const PeerReceives receives = peer_receives(qp, std::nullopt, surveyed_remarks_);
            work.refused = receives.refused;
            work.refused_size = receives.refused_size;
        }
        if (!qp.is_first) return;
        create_qp(qp.id);
        if (qp.channel.service != Service::ud && qp.find_cm(CmKind::req) == nullptr)
            add_command(ref, ConnectQp{qp.id, qp.channel.our_qp, qp.channel.mtu, path_settings_});
    }

    void prepare_cm(const QpPacketRef& ref) {
        const QpPacket& packet = *ref.packet;
        const CmKind kind = packet.body.cm().value().kind;
        if (!work_[raw(ref.qp->id)].cm_seen.emplace(kind, packet.is_ours).second) return;
        for (Command& command : commands_before(*ref.qp, packet)) add_command(ref, std::move(command));
    }

    /// Posts all messages up to this PSN, including those whose first transmission the capture missed.
    void post_sends(const QpPacketRef& ref) {
        for (auto& sends = work_[raw(ref.qp->id)].sends; !sends.empty() && sends.back().psn <= ref.packet->psn;
             sends.pop_back())
            add_command(ref, std::move(sends.back().command));
    }

    void prepare_request(const QpPacketRef& ref) {
        const auto& [qp, packet] = ref;
        register_region(named_.accessed);
        register_region(named_.invalidated);
        if (!packet->is_executed) return;
        for (WriteMemory& command : memory_.execute(ref, named_.accessed)) add_step(ref, std::move(command));

        // The receive is posted only now, so that earlier copies get the RNR NAK that the trace has.
        if (!packet->opcode().takes_receive()) return;
        Work& work = work_[raw(qp->id)];
        const bool is_refused = packet == work.refused;
        if (is_refused) work.refused = nullptr;
        add_step(ref, PostReceive{qp->id, packet->frame,
                                  is_refused ? work.refused_size : survey_.qps[raw(qp->id)].receive_size});
    }

    // The survey has made the remarks, and has checked the limit.
    Remarks surveyed_remarks_;
    MemoryBudget surveyed_budget_{UINT64_MAX};

    PeerRegions regions_;
    PeerRegions::Named named_;  ///< by the present packet
    PeerMemory memory_;
    std::vector<bool> is_registered_;  ///< by region
    std::vector<Work> work_;           ///< by channel
    PathSettings path_settings_;       ///< of the QPs that are connected without CM
};

}  // namespace

std::unique_ptr<StepWriter> make_command_writer(const Trace& trace, const Survey& survey) {
    return std::make_unique<CommandWriter>(trace, survey);
}

}  // namespace rdmascope::replay
