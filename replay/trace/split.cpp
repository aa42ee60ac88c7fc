// Which packets are replayed, and on which channel.

#include "replay/trace/conversation.hpp"

namespace rdmascope::replay {
namespace {

/// A connection, or for UD a QP of the peer, which may talk to many of ours. Packets of neither share one.
using Key = std::variant<std::monostate, ConnectionId, Qpn>;

bool is_handshake(CmKind kind) {
    return kind >= CmKind::req && kind <= CmKind::drep;
}

bool is_played(Service service) {
    return service == Service::rc || service == Service::uc || service == Service::ud;
}

std::optional<std::string_view> why_left_out(const TracePacket& packet, const ConnectionSummary* connection) {
    const OpcodeInfo& opcode = packet.body.opcode();
    if (!packet.body.has_bth()) return std::nullopt;
    if (opcode.service == Service::cnp) {
        return packet.is_ours && connection != nullptr
                   ? std::nullopt
                   : std::optional{"left out: CNPs that the endpoint would have to send, or for an unknown QP"};
    }
    if (!is_played(connection != nullptr ? connection->service : opcode.service))
        return "left out: the endpoint has no XRC, RD, DC or vendor transport";
    if (packet.captured < std::min<std::size_t>(opcode.payload_offset, packet.body.bytes().size())) {
        refuse(packet.frame, "the capture cut it within its headers; capture with a larger snapshot length");
    }
    if (opcode.service == Service::ud && packet.body.headers().dest_qp == multicast_qp && !packet.is_malformed)
        return "left out: the endpoint joins no multicast group";
    if (opcode.service != Service::ud || !is_management(packet.body.headers().dest_qp)) return std::nullopt;

    const auto message = packet.body.cm();
    if (!message || !is_handshake(message->kind) || connection == nullptr)
        return "left out: SIDR, path migration and MADs other than CM are not replayed";
    return std::nullopt;
}

Key key_of(const TracePacket& packet) {
    const Headers& headers = packet.body.headers();
    if (!packet.owner.connection) return {};
    if (packet.body.opcode().service != Service::ud || packet.body.cm()) return *packet.owner.connection;
    return packet.is_ours ? headers.dest_qp : headers.source_qp;
}

Role role_of(const TracePacket& packet, Service service) {
    const Body& body = packet.body;
    if (body.cm()) return Role::cm;
    const bool reaches_qp = body.bytes().size() >= body.opcode().payload_offset && body.opcode().service == service &&
                            !is_reserved(body.headers().dest_qp);
    if (!reaches_qp) return Role::stray;
    return body.opcode().is_response() ? Role::response : Role::request;
}

/// Without a whole REQ, or with data but no REP, the capture does not show how the QPs were connected.
void drop_partial_handshake(Conversation& conversation, Remarks& remarks) {
    const auto is_data = [](const Turn& turn) { return turn.role != Role::cm; };
    const auto is_cut_cm = [&](const Turn& turn) { return !is_data(turn) && turn.packet->is_cut(); };
    const bool shows_enough =
        conversation.find_cm(CmKind::rep) != nullptr || std::ranges::none_of(conversation.turns, is_data);
    if (conversation.req() != nullptr && shows_enough && std::ranges::none_of(conversation.turns, is_cut_cm)) return;

    std::erase_if(conversation.turns, [&](const Turn& turn) {
        if (!is_data(turn))
            remarks.add("left out: CM of a set-up that the capture holds only in part; the QPs are connected directly",
                        turn.frame());
        return !is_data(turn);
    });
}

/// The analyser takes a quick repeat for a mirror copy. If each drew an answer of its own, it was none.
void restore_answered_copies(Conversation& conversation) {
    std::map<std::uint32_t, std::int64_t> spare_answers;
    for (const Turn& turn : conversation.turns) {
        const std::uint32_t psn = turn.body().headers().psn.value();
        if (turn.is(Role::request, ours)) --spare_answers[psn];
        if (turn.is(Role::response, peers) && turn.is_answer(Answer::ack)) ++spare_answers[psn];
    }
    std::vector<Turn> turns;
    for (const Turn& turn : conversation.turns) {
        std::int64_t& spare = spare_answers[turn.body().headers().psn.value()];
        const std::int64_t copies =
            turn.is(Role::request, ours) ? std::clamp<std::int64_t>(spare, 0, turn.packet->copies) : 0;
        spare -= copies;
        turns.insert(turns.end(), static_cast<std::size_t>(1 + copies), turn);
    }
    conversation.turns = std::move(turns);
}

/// Live packets find their channel by our QPN. It stays as recorded unless it is unknown or was reused.
void choose_our_qps(std::vector<Conversation>& conversations, const Address& our_host) {
    std::set<Qpn> taken;
    std::vector<Channel*> without;
    for (Conversation& conversation : conversations) {
        if (conversation.channel.service == Service::ud) continue;
        std::optional<Qpn> recorded;
        if (const ConnectionSummary* summary = conversation.summary)
            recorded = summary->ends.at(summary->ends[0].address == our_host ? 0 : 1).qpn;
        if (recorded && !is_reserved(*recorded) && taken.insert(*recorded).second) {
            conversation.channel.our_qp = *recorded;
        } else {
            without.push_back(&conversation.channel);
        }
    }
    std::uint32_t next = 0x100;
    for (Channel* channel : without) {
        while (taken.contains(Qpn{next})) ++next;
        channel->our_qp = Qpn{next++};
    }
}

}  // namespace

std::vector<Conversation> split_into_conversations(const Trace& trace, Remarks& remarks) {
    std::vector<Conversation> conversations;
    std::map<Key, std::size_t> index;
    for (const TracePacket& packet : trace.packets) {
        const ConnectionSummary* summary =
            packet.owner.connection ? &trace.connections.at(raw(*packet.owner.connection)) : nullptr;
        if (const auto why = why_left_out(packet, summary)) {
            remarks.add(*why, packet.frame);
            continue;
        }
        const auto [entry, is_new] = index.try_emplace(key_of(packet), conversations.size());
        if (is_new)
            conversations.push_back(
                {.channel = {summary != nullptr ? summary->service : Service::rc}, .summary = summary});
        Conversation& conversation = conversations[entry->second];
        const Role role = role_of(packet, conversation.channel.service);
        if (role == Role::stray && !packet.is_ours) refuse_malformed(packet.frame);
        if (role != Role::cm && packet.is_cut())
            remarks.add("zeros stand in for payload that the capture cut off", packet.frame);
        conversation.turns.push_back({&packet, role});
    }
    for (Conversation& conversation : conversations) {
        drop_partial_handshake(conversation, remarks);
        restore_answered_copies(conversation);
    }
    choose_our_qps(conversations, trace.ours);
    return conversations;
}

}  // namespace rdmascope::replay
