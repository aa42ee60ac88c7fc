#include "replay/player/matching/translation.hpp"

namespace rdmascope::replay {
namespace {

template <typename Header>
void point_at(MutableBytes transport, const OpcodeInfo& opcode, const MemoryRange& region, std::uint64_t offset) {
    if (opcode.has<Header>())
        Editor<Header>{transport, opcode.offset_of<Header>()}
            .set(Header::address, region.address + offset)
            .set(Header::key, region.key);
}

std::uint64_t key_of(ClientId client, Qpn our_qp) {
    return std::uint64_t{raw(client)} << 32 | raw(our_qp);
}

}  // namespace

Translation::Translation(const Plan& plan, const Hosts& hosts, Round round)
    : plan_{plan},
      hosts_{hosts},
      salt_{round.salt + round.number * static_cast<std::uint32_t>(plan.channels.size())},
      live_addresses_{{plan.our_address, hosts.ours.address}, {plan.peer_address, hosts.peer.address}},
      by_client_(plan.client_count()),
      next_ip_identification_{static_cast<std::uint16_t>(1 + round.number * plan.steps.size())} {
    for (std::size_t at = 0; at < plan.more_clients.size(); ++at) {
        const Gid& live = live_addresses_[plan.more_clients[at]] = hosts.more_clients.at(at).address;
        parties_[live] = {static_cast<ClientId>(at + 1)};
    }
    for (std::size_t at = 0; at < plan.groups.size(); ++at) {
        const Gid& live = live_addresses_[plan.groups[at]] = hosts.groups.at(at);
        parties_[live] = {.group = static_cast<GroupId>(at)};
    }
    for (const Channel& channel : plan.channels) {
        const ChannelId id{static_cast<std::uint32_t>(channels_.size())};
        // A QP that nobody sets up again goes on from where the last round left it.
        const std::uint32_t rounds = channel.uses_side_channel && !round.skips_side_channels ? 0 : round.number;
        channels_.push_back({.our_qp = channel.our_qp,
                             .peer_qp = channel.peer_qp,
                             .our_requests = {channel.our_start + rounds * channel.responses_end},
                             .peer_requests = {channel.peer_start + rounds * channel.requests_end}});
        by_client_.at(raw(channel.client)).push_back(id);
        if (channel.service != Service::ud) by_our_qp_[key_of(channel.client, channel.our_qp)] = id;
        if (plan.peer == PeerKind::application && channel.is_set_up_by_hand()) bind(id, channel.peer_qp);
    }
}

void Translation::bind(ChannelId channel, Qpn peer_qp) {
    Live& live = channels_.at(raw(channel));
    live.peer_qp = peer_qp;
    live.is_bound = true;
    by_peer_qp_.try_emplace(peer_qp, channel);
}

std::optional<Command> Translation::readdressed(const Command& planned) const {
    const auto* send = std::get_if<PostSend>(&planned);
    if (send != nullptr ? !send->remote_host : std::holds_alternative<WriteMemory>(planned)) return std::nullopt;
    Command command = planned;
    if (auto* connect = std::get_if<Connect>(&command); connect != nullptr && is_rdma_cm(connect->service))
        readdress_header(connect->options.private_data);
    auto* const create = std::get_if<CreateQp>(&command);
    if (RemoteHost* host = create != nullptr ? &create->group : remote_host_in(command); host != nullptr && *host)
        *host = readdress(host->value());
    return command;
}

void Translation::learn(const Command& command, const Done& done) {
    if (const auto* create = std::get_if<CreateQp>(&command)) {
        bind(create->channel, done.qpn);
        if (done.pkey) channels_.at(raw(create->channel)).pkey = {create->config.pkey, *done.pkey};
    } else if (const auto* connect = std::get_if<ConnectQp>(&command)) {
        Live& live = channels_.at(raw(connect->channel));
        live.our_requests.start = done.receive_psn;
        live.peer_requests.start = done.send_psn;
    } else if (const auto* registered = std::get_if<RegisterRegion>(&command)) {
        edit_region(registered->region) = done.region;
    }
}

void Translation::learn(std::span<const Advert> adverts, const Body& live) {
    for (const Advert& advert : adverts) {
        const auto number_at = [&](std::size_t at, std::size_t size) {
            return load(advert.order, clip(live.bytes(), at, size));
        };
        edit_region(advert.region) = {
            .address = advert.address_at ? number_at(*advert.address_at, sizeof(std::uint64_t)) : 0,
            .key = MemoryKey{static_cast<std::uint32_t>(number_at(advert.key_at, sizeof(MemoryKey)))}};
    }
}

void Translation::learn(const PeerValue& value, std::uint64_t number) {
    const auto word = static_cast<std::uint32_t>(number);
    Live& live = channels_.at(raw(value.channel));
    switch (value.kind) {
        case PeerValue::Kind::qpn:
            // The live QPN may be the recorded QPN of another channel.
            if (const auto old = by_peer_qp_.find(live.peer_qp);
                old != by_peer_qp_.end() && old->second == value.channel)
                by_peer_qp_.erase(old);
            by_peer_qp_.erase(Qpn{word});
            bind(value.channel, Qpn{word});
            break;
        case PeerValue::Kind::send_psn: live.peer_requests.start = Psn{word}; break;
        case PeerValue::Kind::receive_psn: live.our_requests.start = Psn{word}; break;
        case PeerValue::Kind::cm_port: live.cm_port = static_cast<std::uint16_t>(number); break;
        case PeerValue::Kind::key: edit_region(value.region).key = MemoryKey{word}; break;
        case PeerValue::Kind::address: edit_region(value.region).address = number; break;
    }
}

MemoryRange& Translation::edit_region(RegionId id) {
    if (raw(id) >= regions_.size()) regions_.resize(raw(id) + std::size_t{1});
    std::optional<MemoryRange>& region = regions_[raw(id)];
    return region ? *region : region.emplace();
}

const MemoryRange* Translation::find_region(RegionId id) const {
    if (raw(id) >= regions_.size()) return nullptr;
    const std::optional<MemoryRange>& region = regions_[raw(id)];
    return region ? &*region : nullptr;
}

std::optional<Bytes> Translation::to_live(ChannelId channel, const Transmit& transmit, MutableBytes room) {
    const Live& live = channels_.at(raw(channel));
    const Body& body = transmit.body;
    const Envelope envelope =
        envelope_for(transmit, body.cm() || body.mad() ? linux_source_port(general_services_qp, general_services_qp)
                                                       : linux_source_port(live.our_qp, live.peer_qp));
    const FrameBuilder builder{room, envelope, body.size(), transmit.faults};
    copy_bytes(body.bytes(), builder.transport());
    if (!translate(channel, transmit, builder.transport())) return std::nullopt;
    ++next_ip_identification_;
    const Bytes frame = builder.seal();
    if (!transmit.faults.any()) return frame;

    // This framing may lack the header that was at fault. A wrong ICRC has the same effect.
    const auto built = decode(LinkType::ethernet, frame);
    if (!built || built->faults.any()) return frame;
    const ByteVector damaged = build_frame(envelope, builder.transport(), {.icrc = 1});
    copy_bytes(damaged, room);
    return room.first(damaged.size());
}

/// False for a reply to a CM message that never came.
bool Translation::translate(ChannelId channel, const Transmit& transmit, MutableBytes transport) {
    Live& live = channels_[raw(channel)];
    const Body& body = transmit.body;
    const OpcodeInfo& opcode = body.opcode();
    if (transmit.to_peer_qp) Editor<Bth>{transport}.set(Bth::dest_qp, live.peer_qp);
    if (live.pkey && body.has_bth()) Editor<Bth>{transport}.set(Bth::pkey, live.translate(body.headers().pkey));
    if (transmit.psn) {
        Editor<Bth>{transport}.set(
            Bth::psn, (opcode.is_response() ? live.peer_requests : live.our_requests).start + *transmit.psn);
        if (!opcode.is_response()) live.our_requests.latest = *transmit.psn;
    }
    point_at_memory(transmit, transport);

    if (const auto message = body.cm()) {
        const MutableBytes mad = transport.subspan(opcode.payload_offset);
        readdress_cm(*message, mad);
        return plan_.peer == PeerKind::unheard || translate_cm(channel, *message, mad);
    }
    if (body.mad() && live.req_tid)
        Editor<MadHeader>{transport, opcode.payload_offset}.set(MadHeader::tid, *live.req_tid);
    return true;
}

/// A region that the peer never named stays as recorded.
void Translation::point_at_memory(const Transmit& transmit, MutableBytes transport) const {
    const OpcodeInfo& opcode = transmit.body.opcode();
    if (const MemoryRange* region = transmit.memory ? find_region(transmit.memory->region) : nullptr) {
        point_at<Reth>(transport, opcode, *region, transmit.memory->offset);
        point_at<AtomicEth>(transport, opcode, *region, transmit.memory->offset);
    }
    if (const MemoryRange* region = transmit.invalidates ? find_region(*transmit.invalidates) : nullptr)
        Editor<Ieth>{transport, opcode.offset_of<Ieth>()}.set(Ieth::key, region->key);
}

Envelope Translation::envelope_for(const Transmit& transmit, std::uint16_t source_port) const {
    const Host& sender = hosts_.client(transmit.party.client);
    const Host receiver = hosts_.destination_of(transmit.party);
    return {.framing = roce_v2_for(sender.address),
            .source_mac = sender.mac,
            .destination_mac = receiver.mac,
            .source = sender.address,
            .destination = receiver.address,
            .traffic_class = transmit.traffic_class,
            .ip_identification = next_ip_identification_,
            .source_port = transmit.source_port.value_or(source_port)};
}

Party Translation::party_at(const Gid& destination) const {
    const auto known = parties_.empty() ? parties_.end() : parties_.find(destination);
    return known != parties_.end() ? known->second : Party{};
}

std::optional<Arrival> Translation::from_live(const Packet& packet) {
    Body body{packet.transport()};
    const Party party = party_of(packet);
    if (const auto message = body.cm(); message || body.mad()) {
        const auto channel =
            message ? learn_cm(*message, party.client) : channel_of_mad(header_of(body.payload()), party.client);
        return channel ? std::optional{Arrival{*channel, std::move(body), 0, party}} : std::nullopt;
    }
    if (packet.opcode.service == Service::ud) {
        const auto channel = channel_of_datagram(body.headers(), party.client);
        if (!channel) return std::nullopt;
        return Arrival{*channel, std::move(body), channels_.at(raw(*channel)).datagrams++, party};
    }
    const auto found = by_our_qp_.find(key_of(party.client, packet.dest_qp));
    if (found == by_our_qp_.end()) return std::nullopt;
    const ChannelId channel = found->second;
    Live& live = channels_[raw(channel)];
    if (packet.opcode.is_response())
        return Arrival{channel, std::move(body), live.our_requests.unwrap(packet.psn), party};
    if (packet.opcode.is_connected()) live.peer_requests.latest = live.peer_requests.unwrap(packet.psn);
    return Arrival{channel, std::move(body), live.peer_requests.latest, party};
}

/// An application that asked for our QP by SIDR, or that sends to a group, shows its own QP only now.
std::optional<ChannelId> Translation::channel_of_datagram(const Headers& headers, ClientId client) {
    if (const auto known = by_peer_qp_.find(headers.source_qp); known != by_peer_qp_.end()) return known->second;
    const auto channel = find_channel(client, [&](const Channel& planned, const Live& live) {
        return planned.service == Service::ud && (planned.calls || planned.sends_to_group()) && !live.is_bound &&
               planned.our_qp == headers.dest_qp;
    });
    if (channel) bind(*channel, headers.source_qp);
    return channel;
}

/// Linux replaces the upper half of a request's TID, and an application may choose any.
std::optional<ChannelId> Translation::channel_of_mad(View<MadHeader> header, ClientId client) {
    const TransactionId tid = header[MadHeader::tid];
    const bool is_ours = has_response_form(header);
    const auto find = [&](auto fits) {
        return find_channel(client, [&](const Channel& planned, const Live& live) {
            const auto& transaction = planned.transaction;
            return transaction && transaction->is_ours == is_ours &&
                   transaction->management_class == header[MadHeader::management_class] && fits(transaction->tid, live);
        });
    };
    if (const auto known =
            find([&](TransactionId planned, const Live& live) { return (is_ours ? planned : live.req_tid) == tid; });
        known || is_ours)
        return known;

    auto channel = find([&](TransactionId planned, const Live& live) {
        return !live.req_tid && static_cast<std::uint32_t>(planned) == static_cast<std::uint32_t>(tid);
    });
    if (!channel) channel = find([](TransactionId /*planned*/, const Live& live) { return !live.req_tid; });
    if (channel) channels_[raw(*channel)].req_tid = tid;
    return channel;
}

}  // namespace rdmascope::replay
