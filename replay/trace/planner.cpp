#include "replay/trace/planner.hpp"

#include <fmt/core.h>

#include "replay/trace/peer_memory.hpp"
#include "replay/trace/peer_setup.hpp"
#include "replay/trace/peer_work.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::size_t max_made_up_bytes = std::size_t{256} << 20;

std::string_view hint_at_other_hosts(const Trace& trace) {
    return trace.other_packets > 0 ? " (--as and --with choose other hosts)" : "";
}

/// Hosts that RoCEv2 cannot name, such as LIDs, get addresses that are set aside for documentation.
void choose_addresses(Plan& plan, const Trace& trace) {
    if (trace.ours == trace.peer)
        throw std::runtime_error{fmt::format("both ends are {}, so the capture does not show which packets are whose{}",
                                             to_string(trace.ours), hint_at_other_hosts(trace))};
    const auto our_gid = trace.ours.gid();
    const auto peer_gid = trace.peer.gid();
    const auto is_usable = [](const std::optional<Gid>& gid) { return gid && !gid->is_zero() && !gid->is_multicast(); };
    const bool can_stay = is_usable(our_gid) && is_usable(peer_gid) && our_gid->is_ipv4() == peer_gid->is_ipv4();
    plan.our_address = can_stay ? *our_gid : Gid::from(std::array<Byte, 4>{192, 0, 2, 2});
    plan.peer_address = can_stay ? *peer_gid : Gid::from(std::array<Byte, 4>{192, 0, 2, 1});
}

/// Makes the paths in our REQ name the hosts as the plan does. GIDs foreign to both stay.
Body with_planned_gids(const Body& body, const Trace& trace, const Plan& plan) {
    const auto message = body.cm();
    const auto req = message ? message->as<CmReq>() : std::nullopt;
    if (!req) return body;
    ByteVector bytes = to_vector(body.bytes());
    for (const auto& slot : {CmReq::primary_path, CmReq::alternate_path}) {
        const View<CmPath> path = path_of(*req, slot);
        auto edited = edit_path(MutableBytes{bytes}.subspan(body.opcode().payload_offset), slot);
        const auto rename = [&](const auto& gid, const auto& lid, const Address& recorded, const Gid& planned) {
            if (recorded == Address{Gid::from(path[gid])} || recorded == Address{path[lid]})
                edited.set(gid, planned.bytes);
        };
        rename(CmPath::local_gid, CmPath::local_lid, trace.ours, plan.our_address);
        rename(CmPath::remote_gid, CmPath::remote_lid, trace.peer, plan.peer_address);
    }
    return Body{std::move(bytes)};
}

/// Interleaves the conversations as the trace does, as far as the order within each allows.
std::vector<Cue> merge(const std::vector<Conversation>& conversations) {
    std::multimap<FrameNumber, Cue> by_position;
    for (const Conversation& conversation : conversations) {
        FrameNumber position = 0;
        for (const Turn& turn : conversation.turns)
            by_position.emplace(position = std::max(position, turn.frame()), Cue{&conversation, &turn});
    }
    std::vector<Cue> cues;
    cues.reserve(by_position.size());
    for (const auto& entry : by_position) cues.push_back(entry.second);
    return cues;
}

class StepWriter {
public:
    StepWriter(Plan& plan, const Trace& trace, std::span<const Cue> cues) : plan_{plan}, trace_{trace}, memory_{cues} {}

    void add_channel(const Conversation& conversation, const AnalysisOptions& options, Remarks& remarks) {
        const Work& work = work_.emplace_back(
            Work{peer_sends(conversation, remarks), peer_receives(conversation, options.ud_receive_size, remarks)});
        plan_.channels.push_back(conversation.channel);
        plan_.channels.back().requests_end = work.sends.empty() ? 0 : work.sends.back().end;
    }

    void add(const Cue& cue) {
        const auto& [conversation, turn] = cue;
        if (turn == &conversation->turns.front()) create_qp(cue);
        if (turn->role == Role::cm) prepare_cm(cue);
        if (turn->is(Role::request, peers)) post_sends(cue);
        if (turn->is_withheld) return;
        if (turn->packet->is_ours) {
            transmit(cue);
        } else {
            add_step(cue, Expect{turn->body(), turn->psn, turn->is_optional, turn->after_responses});
        }
    }

private:
    struct Work {
        std::deque<PeerSend> sends;
        std::map<FrameNumber, std::uint64_t> receives;
        std::set<std::pair<CmKind, bool>> cm_seen;
    };

    Work& work_of(const Cue& cue) { return work_.at(raw(cue.conversation->id)); }

    void add_step(const Cue& cue, decltype(Step::action) action) {
        plan_.steps.push_back({cue.turn->frame(), cue.conversation->id, std::move(action)});
    }

    void add_pkey(PKey pkey) {
        if (std::ranges::find(plan_.peer_pkeys, pkey) == plan_.peer_pkeys.end()) plan_.peer_pkeys.push_back(pkey);
    }

    void create_qp(const Cue& cue) {
        const Conversation& conversation = *cue.conversation;
        QpConfig config = peer_qp_config(conversation);
        config.send_depth = static_cast<std::uint32_t>(work_of(cue).sends.size());
        config.receive_depth = static_cast<std::uint32_t>(work_of(cue).receives.size());
        if (conversation.find_cm(CmKind::rej, peers) == nullptr) add_pkey(config.pkey);
        add_step(cue, CreateQp{conversation.id, config});
        if (config.service != Service::ud && conversation.req() == nullptr)
            add_step(cue, ConnectQp{conversation.id, conversation.channel.our_qp, conversation.mtu});
    }

    void prepare_cm(const Cue& cue) {
        const Turn& turn = *cue.turn;
        if (!turn.packet->is_ours) add_pkey(turn.body().headers().pkey);
        if (!work_of(cue).cm_seen.emplace(turn.body().cm().value_or(CmMessage{}).kind, turn.packet->is_ours).second)
            return;
        for (Command& command : commands_before(*cue.conversation, turn)) add_step(cue, std::move(command));
    }

    /// Earlier messages go first, also where the capture missed their first sending.
    void post_sends(const Cue& cue) {
        for (auto& sends = work_of(cue).sends; !sends.empty() && sends.front().psn <= cue.turn->psn; sends.pop_front())
            add_step(cue, std::move(sends.front().command));
    }

    void transmit(const Cue& cue) {
        const auto& [conversation, turn] = cue;
        const Body& body = turn->body();
        Transmit step{.body = with_planned_gids(body, trace_, plan_),
                      .faults = turn->packet->faults,
                      .traffic_class = turn->packet->traffic_class,
                      .to_peer_qp = body.has_bth() && !is_reserved(body.headers().dest_qp)};
        if (conversation->channel.service != Service::ud &&
            (turn->role == Role::request || turn->role == Role::response))
            step.psn = turn->psn;
        if (turn->role == Role::request) {
            for (Command& command : memory_.prepare(cue)) add_step(cue, std::move(command));
            memory_.translate(cue, step);
        }
        // Not earlier, so that the copies that drew an RNR NAK draw one again.
        const auto receive =
            turn->is_taken ? work_of(cue).receives.extract(turn->frame()) : decltype(Work::receives)::node_type{};
        if (receive) add_step(cue, PostReceive{conversation->id, turn->frame(), receive.mapped()});
        add_step(cue, std::move(step));
    }

    Plan& plan_;
    const Trace& trace_;
    PeerMemory memory_;
    std::vector<Work> work_;
};

void remark_on_the_whole(const Trace& trace, const std::vector<Conversation>& conversations, Remarks& remarks) {
    if (conversations.empty()) {
        std::string reasons;
        for (const Remark& remark : remarks.all())
            reasons += fmt::format("\n  from frame {}, {}", remark.frame, remark.text);
        throw std::runtime_error{fmt::format("nothing between {} and {} can be replayed{}:{}", to_string(trace.ours),
                                             to_string(trace.peer), hint_at_other_hosts(trace), reasons)};
    }
    if (trace.other_packets > 0)
        remarks.add("left out: packets between other hosts, which --as and --with choose", 0, trace.other_packets);
    const bool is_reliable =
        std::ranges::any_of(conversations, [](const Conversation& it) { return it.channel.service == Service::rc; });
    if (is_reliable && std::ranges::all_of(trace.packets, &TracePacket::is_ours))
        remarks.add("the trace holds nothing from the peer, so any answer is a divergence");
}

}  // namespace

Plan plan_replay(const Trace& trace, const AnalysisOptions& options, Remarks& remarks) {
    Plan plan;
    choose_addresses(plan, trace);
    std::vector<Conversation> conversations = split_into_conversations(trace, remarks);
    std::size_t allowance = max_made_up_bytes;
    for (Conversation& conversation : conversations) {
        choose_path_mtu(conversation, options.path_mtu);
        number_packets(conversation, remarks);
        fill_gaps(conversation, trace, allowance, remarks);
        put_in_causal_order(conversation);
        decide_fates(conversation, trace, remarks);
    }
    std::erase_if(conversations, [](const Conversation& conversation) { return conversation.turns.empty(); });
    remark_on_the_whole(trace, conversations, remarks);
    for (std::uint32_t id = 0; Conversation & conversation : conversations) conversation.id = ChannelId{id++};

    const std::vector<Cue> cues = merge(conversations);
    StepWriter writer{plan, trace, cues};
    for (const Conversation& conversation : conversations) writer.add_channel(conversation, options, remarks);
    for (const Cue& cue : cues) writer.add(cue);
    return plan;
}

}  // namespace rdmascope::replay
