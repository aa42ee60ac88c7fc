// Which packets are replayed, and on which channel.

#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

/// A connection, or for UD a QP of the peer, which may talk to many of ours, or a transaction. Packets of none share
/// one.
using Key = std::variant<std::monostate, ConnectionId, Qpn, MadTransaction>;

bool is_handshake(CmKind kind) {
    return kind >= CmKind::req && kind <= CmKind::sidr_rep;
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

    if (const auto mad = packet.body.mad(); mad && is_vendor_class((*mad)[MadHeader::management_class]))
        return std::nullopt;
    const auto message = packet.body.cm();
    if (!message || !is_handshake(message->kind) || connection == nullptr)
        return "left out: path migration, and MADs other than CM and the vendor classes";
    return std::nullopt;
}

/// The peer's UD QP that each SIDR exchange is about. A QP takes only its first, and the others stand alone.
std::map<ConnectionId, Qpn> qps_of_sidr_exchanges(const Trace& trace) {
    if (std::ranges::none_of(trace.connections, [](const auto& it) { return it.service == Service::ud; })) return {};
    std::map<Qpn, ConnectionId> exchanges;
    std::multimap<Qpn, ConnectionId> told;  // by our QP, until the peer sends to it
    for (const TracePacket& packet : trace.packets) {
        if (packet.body.opcode().service != Service::ud) continue;
        const auto message = packet.body.cm();
        const auto qpn = message ? message->get(CmSidrRep::qpn) : std::nullopt;
        const Headers& headers = packet.body.headers();
        if (qpn && qpn != Qpn{} && packet.connection) {
            if (packet.is_ours) {
                told.emplace(*qpn, *packet.connection);
            } else {
                exchanges.try_emplace(*qpn, *packet.connection);
            }
        } else if (const auto asked = told.lower_bound(headers.dest_qp);
                   !packet.is_ours && asked != told.end() && asked->first == headers.dest_qp &&
                   exchanges.try_emplace(headers.source_qp, asked->second).second) {
            told.erase(asked);
        }
    }
    std::map<ConnectionId, Qpn> qps;
    for (const auto& [qpn, connection] : exchanges) qps.try_emplace(connection, qpn);
    return qps;
}

Key key_of(const TracePacket& packet, const std::map<ConnectionId, Qpn>& sidr_qps) {
    const Headers& headers = packet.body.headers();
    if (const auto mad = packet.body.mad())
        return MadTransaction{(*mad)[MadHeader::management_class], (*mad)[MadHeader::tid],
                              has_response_form(*mad) != packet.is_ours};
    if (!packet.connection) return {};
    if (packet.body.opcode().service == Service::ud && !packet.body.cm())
        return packet.is_ours ? headers.dest_qp : headers.source_qp;
    const auto sidr = packet.body.cm() ? sidr_qps.find(*packet.connection) : sidr_qps.end();
    return sidr != sidr_qps.end() ? Key{sidr->second} : Key{*packet.connection};
}

Role role_of(const TracePacket& packet, Service service) {
    const Body& body = packet.body;
    if (body.cm()) return Role::cm;
    if (body.mad()) return Role::mad;
    const bool reaches_qp = body.bytes().size() >= body.opcode().payload_offset && body.opcode().service == service &&
                            !is_reserved(body.headers().dest_qp);
    if (!reaches_qp) return Role::stray;
    return body.opcode().is_response() ? Role::response : Role::request;
}

/// Why the QPs are connected without the trace's CM messages, if they are.
std::optional<std::string_view> why_without_cm(const QpTrace& conversation, PeerKind peer) {
    const bool is_sidr = conversation.channel.service == Service::ud;
    const QpPacket* request = conversation.find_cm(is_sidr ? CmKind::sidr_req : CmKind::req);
    const bool has_data =
        !std::ranges::all_of(conversation.turns, [](const QpPacket& turn) { return turn.role == Role::cm; });
    const bool is_cut = std::ranges::any_of(
        conversation.turns, [](const QpPacket& turn) { return turn.role == Role::cm && turn.packet->is_cut(); });
    if (request == nullptr || is_cut ||
        (has_data && conversation.find_cm(is_sidr ? CmKind::sidr_rep : CmKind::rep) == nullptr))
        return "left out: CM of a set-up that the capture holds only in part; the QPs are connected directly";

    const CmService service = service_asked_in(request->body().cm().value_or(CmMessage{})).value_or(CmService{});
    const bool suits_rdma_cm = service.source && conversation.channel.service != Service::uc &&
                               port_space_of(service.id) == (is_sidr ? PortSpace::udp : PortSpace::tcp);
    // Without a listener, a request of ours draws the reject that the trace has.
    if (peer == PeerKind::agent && !suits_rdma_cm && (has_data || !request->is_ours))
        return "left out: CM for a service that rdma_cm cannot offer; the QPs are connected directly";
    return std::nullopt;
}

void choose_set_up(QpTrace& conversation, PeerKind peer, Remarks& remarks) {
    if (const auto why = why_without_cm(conversation, peer)) {
        std::erase_if(conversation.turns, [&](const QpPacket& turn) {
            if (turn.role == Role::cm) remarks.add(*why, turn.frame());
            return turn.role == Role::cm;
        });
        return;
    }
    conversation.channel.uses_cm = true;
    for (const CmKind kind : {CmKind::req, CmKind::sidr_req}) {
        if (const QpPacket* request = conversation.find_cm(kind, peers))
            conversation.channel.calls =
                service_asked_in(request->body().cm().value_or(CmMessage{})).value_or(CmService{}).id;
    }
}

void drop_transaction_without_request(QpTrace& conversation, const MadTransaction& transaction, Remarks& remarks) {
    const QpPacket& first = conversation.turns.front();
    const auto rmpp = active_rmpp_in(first.body().payload());
    const bool is_request = first.is_ours == transaction.is_ours && (!rmpp || (*rmpp)[Rmpp::type] == RmppType::data);
    if (is_request && !first.packet->is_cut()) return;
    remarks.add("left out: a MAD transaction whose request the capture lacks or has cut", first.frame(),
                conversation.turns.size());
    conversation.turns.clear();
}

void note_recorded_qps(QpTrace& conversation) {
    Channel& channel = conversation.channel;
    const std::vector<QpPacket>& turns = conversation.turns;
    const auto is_our_data = [](const QpPacket& turn) { return turn.is_data() && turn.is_ours; };
    const auto is_peers_data = [](const QpPacket& turn) { return turn.is_data() && !turn.is_ours; };
    if (const auto last = std::find_if(turns.rbegin(), turns.rend(), is_our_data); last != turns.rend())
        channel.peer_qp = last->body().headers().dest_qp;
    const auto datagram = channel.service == Service::ud ? std::ranges::find_if(turns, is_peers_data) : turns.end();
    if (datagram == turns.end()) return;
    channel.peer_qp = datagram->body().headers().source_qp;
    channel.our_qp = datagram->body().headers().dest_qp;
}

/// The analyser takes a quick repeat for a mirror copy. If each drew an answer of its own, it was none.
void restore_answered_copies(QpTrace& conversation) {
    if (std::ranges::none_of(conversation.turns, [](const QpPacket& turn) { return turn.packet->copies > 0; })) return;
    std::map<std::uint32_t, std::int64_t> spare_answers;
    for (const QpPacket& turn : conversation.turns) {
        const std::uint32_t psn = turn.body().headers().psn.value();
        if (turn.is(Role::request, ours)) --spare_answers[psn];
        if (turn.is(Role::response, peers) && turn.is_answer(Answer::ack)) ++spare_answers[psn];
    }
    std::vector<QpPacket> turns;
    for (const QpPacket& turn : conversation.turns) {
        std::int64_t& spare = spare_answers[turn.body().headers().psn.value()];
        const std::int64_t copies =
            turn.is(Role::request, ours) ? std::clamp<std::int64_t>(spare, 0, turn.packet->copies) : 0;
        spare -= copies;
        turns.insert(turns.end(), static_cast<std::size_t>(1 + copies), turn);
    }
    conversation.turns = std::move(turns);
}

/// Live packets find their channel by our QPN. It stays as recorded unless it is unknown or was reused.
void choose_our_qps(std::vector<QpTrace>& conversations, const Address& our_host) {
    std::set<Qpn> taken;
    std::vector<Channel*> without;
    for (QpTrace& conversation : conversations) {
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

std::vector<QpTrace> split_into_conversations(const Trace& trace, PeerKind peer, Remarks& remarks) {
    const std::map<ConnectionId, Qpn> sidr_qps = qps_of_sidr_exchanges(trace);
    std::vector<QpTrace> conversations;
    std::vector<std::optional<std::size_t>> by_connection(trace.connections.size());
    std::map<Key, std::optional<std::size_t>> by_other_key;
    if (trace.packets.size() > UINT32_MAX) throw std::bad_alloc{};  // a turn has 32 bits for its place
    for (std::uint32_t next = 0; const TracePacket& packet : trace.packets) {
        const std::uint32_t place = next++;
        const ConnectionSummary* summary = packet.connection ? &trace.connections.at(raw(*packet.connection)) : nullptr;
        if (const auto why = why_left_out(packet, summary)) {
            remarks.add(*why, packet.frame);
            continue;
        }
        const Key key = key_of(packet, sidr_qps);
        const auto* connection = std::get_if<ConnectionId>(&key);
        auto& index = connection != nullptr ? by_connection[raw(*connection)] : by_other_key[key];
        if (!index) {
            index = conversations.size();
            conversations.push_back(
                {.channel = {summary != nullptr ? summary->service : Service::rc}, .summary = summary});
            if (const auto* transaction = std::get_if<MadTransaction>(&key))
                conversations.back().channel = {.service = Service::ud, .transaction = *transaction};
            if (connection != nullptr) conversations.back().turns.reserve(summary->figures.packets);
        }
        QpTrace& conversation = conversations[*index];
        const Role role = role_of(packet, conversation.channel.service);
        if (role == Role::stray && !packet.is_ours) refuse_malformed(packet.frame);
        if (role != Role::cm && packet.is_cut()) remarks.add(zeros_for_cut_payload, packet.frame);
        conversation.turns.emplace_back(packet, place, role);
    }
    for (QpTrace& conversation : conversations) {
        if (const auto transaction = conversation.channel.transaction) {
            drop_transaction_without_request(conversation, *transaction, remarks);
            continue;
        }
        choose_set_up(conversation, peer, remarks);
        note_recorded_qps(conversation);
        restore_answered_copies(conversation);
    }
    choose_our_qps(conversations, trace.ours);
    return conversations;
}

}  // namespace rdmascope::replay
