#include "replay/planner/stream/split.hpp"

namespace rdmascope::replay {
namespace {

bool is_multicast_datagram(const TracePacket& packet) {
    return packet.party.group && packet.opcode().service == Service::ud && packet.headers().dest_qp == multicast_qp;
}

}  // namespace

SidrQps qps_of_sidr_exchanges(const Trace& trace) {
    if (std::ranges::none_of(trace.connections, [](const auto& it) { return it.service == Service::ud; })) return {};
    std::map<Qpn, ConnectionId> exchanges;
    std::multimap<std::pair<ClientId, Qpn>, ConnectionId> announced;  // by our QP, until the peer sends to it
    for (PacketReader reader{trace, Detail::outlines}; const auto next = reader.next();) {
        const TracePacket& packet = *next;
        if (packet.opcode().service != Service::ud) continue;
        const auto message = packet.body.cm();
        const auto qpn = message ? message->get(CmSidrRep::qpn) : std::nullopt;
        const Headers& headers = packet.headers();
        const std::pair destination{packet.party.client, headers.dest_qp};
        if (qpn && qpn != Qpn{} && packet.connection) {
            if (packet.is_ours) {
                announced.emplace(std::pair{packet.party.client, *qpn}, *packet.connection);
            } else {
                exchanges.try_emplace(*qpn, *packet.connection);
            }
        } else if (const auto exchange = announced.lower_bound(destination);
                   !packet.is_ours && exchange != announced.end() && exchange->first == destination &&
                   exchanges.try_emplace(headers.source_qp, exchange->second).second) {
            announced.erase(exchange);
        }
    }
    SidrQps qps;
    for (const auto& [qpn, connection] : exchanges) qps.try_emplace(connection, qpn);
    return qps;
}

ChannelKey channel_key_of(const TracePacket& packet, const SidrQps& sidr_qps) {
    const Headers& headers = packet.headers();
    if (const auto mad = packet.body.mad())
        return TransactionKey{
            packet.party.client,
            {(*mad)[MadHeader::management_class], (*mad)[MadHeader::tid], has_response_form(*mad) != packet.is_ours}};
    if (!packet.connection) return {};
    if (packet.is_ours && is_multicast_datagram(packet)) return packet.party.group.value();
    if (packet.opcode().service == Service::ud && !packet.body.cm())
        return packet.is_ours ? headers.dest_qp : headers.source_qp;
    const auto sidr = packet.body.cm() ? sidr_qps.find(*packet.connection) : sidr_qps.end();
    return sidr != sidr_qps.end() ? ChannelKey{sidr->second} : ChannelKey{*packet.connection};
}

Role role_of(const TracePacket& packet, Service service) {
    const Body& body = packet.body;
    if (body.cm()) return Role::cm;
    if (body.mad()) return Role::mad;
    const bool reaches_qp = body.size() >= body.opcode().payload_offset && body.opcode().service == service &&
                            (!is_reserved(body.headers().dest_qp) || is_multicast_datagram(packet));
    if (!reaches_qp) return Role::stray;
    return body.opcode().is_response() ? Role::response : Role::request;
}

void choose_our_qpns(std::span<QpTrace> qps, const Address& peer) {
    std::set<std::pair<ClientId, Qpn>> taken;
    std::vector<Channel*> without_qpn;
    for (QpTrace& qp : qps) {
        if (qp.channel.service == Service::ud) continue;
        std::optional<Qpn> recorded;
        if (const ConnectionSummary* summary = qp.summary)
            recorded = summary->ends.at(summary->ends[0].address == peer ? 1 : 0).qpn;
        if (recorded && !is_reserved(*recorded) && taken.emplace(qp.channel.client, *recorded).second) {
            qp.channel.our_qp = *recorded;
        } else {
            without_qpn.push_back(&qp.channel);
        }
    }
    std::uint32_t next = 0x100;
    for (Channel* channel : without_qpn) {
        while (taken.contains({channel->client, Qpn{next}})) ++next;
        channel->our_qp = Qpn{next++};
    }
}

}  // namespace rdmascope::replay
