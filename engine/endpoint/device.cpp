#include "engine/endpoint/device.hpp"

#include "engine/base/errors.hpp"
#include "engine/wire/multicast.hpp"

namespace rdmascope {
namespace {

// Well clear of the reserved QPNs at both ends of the range.
constexpr std::uint32_t lowest_qpn = 0x1000;
constexpr std::uint32_t first_qpn_choices = 0xF000;

bool is_well_formed(const Packet& packet) {
    return !packet.faults.any() && !packet.is_cut() && packet.has_bth && packet.pad_fits() &&
           packet.get(Bth::version) == 0;
}

}  // namespace

Device::Device(Port port, std::uint32_t seed)
    : port_{std::move(port)},
      random_{seed},
      memory_{static_cast<std::uint32_t>(random_())},
      cm_{port_, static_cast<std::uint32_t>(random_())},
      next_qpn_{lowest_qpn + static_cast<std::uint32_t>(random_() % first_qpn_choices)} {}

CompletionQueue& Device::create_completion_queue(std::uint32_t entries) {
    return completion_queues_.emplace_back(entries);
}

SharedReceiveQueue& Device::create_srq(std::uint32_t depth, ProtectionDomain domain) {
    return srqs_.emplace_back(depth, domain);
}

QueuePair& Device::create_qp(const QpConfig& config, CompletionQueue& send_completions,
                             CompletionQueue& receive_completions, std::optional<Qpn> wanted, SharedReceiveQueue* srq) {
    const Qpn qpn = wanted ? *wanted : choose_qpn();
    if (is_reserved(qpn) || qps_.contains(qpn)) throw InputError{"that QPN is reserved or taken"};
    auto resident = std::make_unique<Resident>(qpn, config, memory_, send_completions, receive_completions, srq);
    return (qps_[qpn] = std::move(resident))->qp;
}

Qpn Device::choose_qpn() {
    while (qps_.contains(Qpn{next_qpn_}) || Qpn{next_qpn_} == multicast_qp)
        next_qpn_ = Qpn{next_qpn_} == multicast_qp ? lowest_qpn : next_qpn_ + 1;
    return Qpn{next_qpn_++};
}

void Device::destroy_qp(Qpn qpn) {
    const auto found = qps_.find(qpn);
    if (found == qps_.end()) return;
    Resident* const resident = found->second.get();
    if (resident->has_turn) std::erase(turns_, resident);
    if (resident->is_timed) std::erase(timed_, resident);
    for (auto& [group, members] : groups_) std::erase(members, resident);
    qps_.erase(found);
}

void Device::attach(const QueuePair& qp, const Gid& group) {
    if (qp.config().service != Service::ud || !group.is_multicast())
        throw InputError{"only a UD QP can be attached, and only to a multicast address"};
    Resident* const resident = qps_.at(qp.qpn()).get();
    if (auto& members = groups_[group]; std::ranges::count(members, resident) == 0) members.push_back(resident);
}

PostResult Device::post_send(QueuePair& qp, std::span<const SendRequest> batch) {
    wake(*qps_.at(qp.qpn()));
    return qp.post_send(batch);
}

Disposition Device::on_frame(Time now, Bytes frame) {
    const auto packet = decode(LinkType::ethernet, frame);
    // The port ends no tunnels.
    if (!packet || packet->ethernet_at != 0U) return Disposition::not_for_us;
    const Envelope envelope = packet->envelope();
    const auto gid_index =
        port_.gids.find(envelope.destination, packet->is_roce_v2() ? GidType::roce_v2 : GidType::roce_v1);
    const auto group = gid_index ? groups_.end() : groups_.find(envelope.destination);
    const bool is_for_group = group != groups_.end() && packet->is_roce_v2() && packet->dest_qp == multicast_qp &&
                              envelope.destination_mac == multicast_mac_of(envelope.destination);
    if (!is_for_group && (!gid_index || envelope.destination_mac != port_.mac)) return Disposition::not_for_us;
    if (packet->icrc == IcrcStatus::bad) return Disposition::bad_icrc;
    if (!is_well_formed(*packet)) return Disposition::malformed;
    if (is_for_group) return deliver_to_group(now, *packet, group->second);
    return deliver(now, *packet, {gid_index.value(), envelope.source, envelope.source_mac});
}

/// The packet counts as accepted if any QP accepts it.
Disposition Device::deliver_to_group(Time now, const Packet& packet, const std::vector<Resident*>& members) {
    Disposition outcome = Disposition::unknown_qp;
    for (Resident* member : members) {
        const Disposition of_member = member->qp.on_packet(now, packet);
        if (outcome != Disposition::accepted) outcome = of_member;
    }
    return outcome;
}

Disposition Device::deliver(Time now, const Packet& packet, const Route& back) {
    if (packet.dest_qp == general_services_qp) return deliver_mad(now, packet, back);
    const auto found = qps_.find(packet.dest_qp);
    if (found == qps_.end()) return Disposition::unknown_qp;
    Resident& resident = *found->second;
    QueuePair& qp = resident.qp;
    // The endpoint has no rate to lower.
    if (packet.opcode.operation == Operation::congestion_notice) return Disposition::accepted;
    if (qp.state() == QpState::ready && qp.config().service != Service::ud &&
        qp.path().route.gid_index != back.gid_index)
        return Disposition::wrong_peer;
    wake(resident);
    const Disposition outcome = qp.on_packet(now, packet);
    watch_timer(resident);
    return outcome;
}

Disposition Device::deliver_mad(Time now, const Packet& packet, const Route& back) {
    if (!packet.is_mad() || packet.opcode.operation != Operation::send) return Disposition::wrong_service;
    const auto pkey = port_.pkey_matching(packet.pkey);
    if (!pkey) return Disposition::wrong_pkey;
    if (packet.get(Deth::qkey) != general_services_qkey) return Disposition::wrong_qkey;
    if (packet.payload_length() != mad_size) return Disposition::bad_length;
    RoutedMad received{{back, *pkey, packet.get(Deth::source_qp).value_or(general_services_qp)}};
    std::ranges::copy(packet.payload(), received.mad.begin());
    const View<MadHeader> header = header_of(received.mad);
    if (header[MadHeader::base_version] != 1) return Disposition::malformed;
    return header[MadHeader::management_class] == MadClass::communication ? cm_.on_mad(now, received)
                                                                          : mads_.on_mad(now, received);
}

void Device::on_timer(Time now) {
    cm_.on_timer(now);
    mads_.on_timer(now);
    for (Resident* resident : timed_) {
        if (const auto deadline = resident->qp.next_deadline(); deadline && *deadline <= now) {
            resident->qp.on_timer(now);
            wake(*resident);
        }
        resident->is_timed = resident->qp.next_deadline().has_value();
    }
    std::erase_if(timed_, [](const Resident* resident) { return !resident->is_timed; });
}

std::optional<Time> Device::next_deadline() const {
    std::optional<Time> deadline = earliest(cm_.next_deadline(), mads_.next_deadline());
    for (const Resident* resident : timed_) deadline = earliest(deadline, resident->qp.next_deadline());
    return deadline;
}

std::optional<RoutedMad> Device::next_mad(Time now) {
    const auto message = cm_.poll_transmit(now);
    return message ? message : mads_.poll_transmit(now);
}

void Device::wake(Resident& resident) {
    if (!std::exchange(resident.has_turn, true)) turns_.push_back(&resident);
}

void Device::watch_timer(Resident& resident) {
    if (resident.is_timed || !resident.qp.next_deadline()) return;
    resident.is_timed = true;
    timed_.push_back(&resident);
}

std::optional<ByteVector> Device::poll_transmit(Time now) {
    while (const auto message = next_mad(now)) {
        const Headers headers{.opcode = find_opcode(Service::ud, Operation::send).value(),
                              .pkey = message->route.pkey,
                              .dest_qp = message->route.remote_qp,
                              .psn = std::exchange(next_management_psn_, next_management_psn_ + 1),
                              .qkey = general_services_qkey,
                              .source_qp = general_services_qp};
        if (auto frame = frame_for({message->route.way, headers, to_vector(message->mad)}, general_services_qp))
            return frame;
    }
    while (!turns_.empty()) {
        Resident& resident = *turns_.front();
        turns_.pop_front();
        const auto packet = resident.qp.poll_transmit(now);
        resident.has_turn = packet.has_value();
        watch_timer(resident);
        if (!packet) continue;
        turns_.push_back(&resident);
        if (auto frame = frame_for(*packet, resident.qp.qpn())) return frame;
    }
    return std::nullopt;
}

/// Nothing if the route names no usable GID: the packet is lost, as it would be on a real port.
std::optional<ByteVector> Device::frame_for(const Outgoing& packet, Qpn source_qp) {
    const auto source = port_.gids.at(packet.route.gid_index);
    if (!source) return std::nullopt;
    const Envelope envelope{.framing = source->type == GidType::roce_v1 ? Framing::roce_v1 : roce_v2_for(source->gid),
                            .source_mac = port_.mac,
                            .destination_mac = packet.route.mac,
                            .source = source->gid,
                            .destination = packet.route.destination,
                            .ip_identification = next_ip_identification_++,
                            .source_port = linux_source_port(source_qp, packet.headers.dest_qp)};
    return build_frame(envelope, build_transport(packet.headers, packet.payload));
}

}  // namespace rdmascope
