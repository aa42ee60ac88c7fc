#include "replay/planner/stream/open_qp.hpp"

#include <ranges>

#include "replay/planner/order/choose_packets.hpp"

namespace rdmascope::replay {
namespace {

/// Why the QPs are connected without the trace's CM messages, if they are.
std::optional<std::string_view> why_without_cm(const QpTrace& qp, PeerKind peer) {
    const bool is_sidr = qp.channel.service == Service::ud;
    const QpPacket* request = qp.find_cm(is_sidr ? CmKind::sidr_req : CmKind::req);
    const bool has_data =
        !qp.is_last || !std::ranges::all_of(qp.packets, [](const QpPacket& packet) { return packet.role == Role::cm; });
    const bool is_cut = std::ranges::any_of(
        qp.packets, [](const QpPacket& packet) { return packet.role == Role::cm && packet.is_cut(); });
    const bool needs_reply = has_data || qp.find_cm(CmKind::rtu, peers) != nullptr;
    if (request == nullptr || is_cut ||
        (needs_reply && qp.find_cm(is_sidr ? CmKind::sidr_rep : CmKind::rep) == nullptr))
        return "left out: an incomplete CM handshake; the QPs are connected without CM";

    const CmService service = service_asked_in(request->body.cm().value()).value();
    const bool is_rdma_cm_service = service.source && qp.channel.service != Service::uc &&
                                    port_space_of(service.id) == (is_sidr ? PortSpace::udp : PortSpace::tcp);
    // Without a listener, our request gets the REJ that the trace has.
    if (peer == PeerKind::agent && !is_rdma_cm_service && (has_data || !request->is_ours))
        return "left out: CM messages for a service that rdma_cm cannot offer; the QPs are connected without CM";
    return std::nullopt;
}

void drop_transaction_without_request(QpTrace& qp, const MadTransaction& transaction, Remarks& remarks) {
    const QpPacket& first = qp.packets.front();
    const auto rmpp = active_rmpp_in(first.body.payload());
    const bool is_request = first.is_ours == transaction.is_ours && (!rmpp || (*rmpp)[Rmpp::type] == RmppType::data);
    if (is_request && !first.is_cut()) return;
    remarks.add("left out: a MAD transaction whose request is missing from the capture, or cut off", first.frame,
                qp.packets.size());
    qp.packets.clear();
}

void find_recorded_qpns(QpTrace& qp) {
    Channel& channel = qp.channel;
    const std::vector<QpPacket>& packets = qp.packets;
    const auto is_our_data = [](const QpPacket& packet) { return packet.is_data() && packet.is_ours; };
    const auto is_peers_data = [](const QpPacket& packet) { return packet.is_data() && !packet.is_ours; };
    if (const auto last = std::find_if(packets.rbegin(), packets.rend(), is_our_data); last != packets.rend())
        channel.peer_qp = last->headers().dest_qp;
    const auto datagram = channel.service == Service::ud ? std::ranges::find_if(packets, is_peers_data) : packets.end();
    if (datagram == packets.end() || channel.our_qp != Qpn{}) return;
    channel.peer_qp = datagram->headers().source_qp;
    channel.our_qp = datagram->headers().dest_qp;
}

/// The analyser takes a quick duplicate for a mirror copy. If each copy got an ACK of its own, each was really sent.
void restore_acknowledged_copies(QpTrace& qp) {
    if (std::ranges::none_of(qp.packets, [](const QpPacket& packet) { return packet.mirror_copies > 0; })) return;
    std::map<RelativePsn, std::int64_t> extra_acks;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, ours)) --extra_acks[packet.psn];
        if (packet.is(Role::response, peers) && packet.is_answer(Answer::ack)) ++extra_acks[packet.psn];
    }
    std::vector<QpPacket> packets;
    for (const QpPacket& packet : qp.packets) {
        std::int64_t& extra = extra_acks[packet.psn];
        const std::int64_t copies =
            packet.is(Role::request, ours) ? std::clamp<std::int64_t>(extra, 0, packet.mirror_copies) : 0;
        extra -= copies;
        packets.insert(packets.end(), static_cast<std::size_t>(1 + copies), packet);
    }
    qp.packets = std::move(packets);
}

/// The responses before the Last one of a READ are full, even if the capture has none of them.
std::optional<PathMtu> mtu_before(const QpPacket& last, const QpTrace& qp) {
    const QpPacket* read = nullptr;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, !last.is_ours) && packet.psn < last.psn &&
            (read == nullptr || packet.psn > read->psn))
            read = &packet;
    }
    const std::size_t size = last.body.payload().size();
    if (read == nullptr || read->opcode().operation != Operation::read || read->headers().length < size)
        return std::nullopt;
    const auto full = static_cast<std::size_t>(last.psn - read->psn);
    const std::size_t before = read->headers().length - size;
    return before % full == 0 && before / full >= size ? mtu_of_exactly(before / full) : std::nullopt;
}

/// Only if nothing but the sizes of single packets tells the path MTU, a later stretch may raise it.
void choose_path_mtu(QpTrace& qp, std::optional<PathMtu> stated) {
    const auto tracked = qp.facts.path_mtu;
    if (!qp.is_first && (stated || tracked)) return;
    std::optional<PathMtu> shown;  // by the peer's packets; our path MTU may differ
    std::size_t largest = bytes_in(qp.channel.mtu);
    const bool was_refused = qp.summary != nullptr && qp.summary->figures.fatal_naks > 0;
    const QpPacket* last_response = nullptr;
    for (const QpPacket& packet : qp.packets) {
        if (packet.role == Role::response && packet.opcode().position == Position::last) last_response = &packet;
        const std::size_t size = packet.role == Role::cm || packet.role == Role::mad ? 0 : packet.body.payload().size();
        if (!packet.is_ours && !packet.opcode().ends_message() && !shown) shown = mtu_of_exactly(size);
        if (!packet.is_ours || !was_refused) largest = std::max(largest, size);
    }
    if (!stated && !shown && !tracked && last_response != nullptr) shown = mtu_before(*last_response, qp);
    const PathMtu fitting = smallest_mtu_holding(largest).value_or(PathMtu::mtu4096);
    qp.channel.mtu = stated.value_or(shown.value_or(tracked.value_or(fitting)));
}

QpFacts facts_of(const ConnectionSummary* summary, const Trace& trace) {
    if (summary == nullptr) return {.may_lack_packets = trace.has_capture_drops};
    const auto& [one, other] = summary->ends;
    const ConnectionEnd& peer = trace.peers_end(*summary);
    return {.path_mtu = summary->path_mtu,
            .misjudged_read = peer.misjudged_read ? peer.misjudged_read->next : 0,
            .may_lack_packets = trace.has_capture_drops || !summary->violation,
            .is_harmlessly_reordered = one.reordering.packets + other.reordering.packets > 0 &&
                                       summary->figures.naks() + one.retransmissions + other.retransmissions == 0,
            .has_fatal_nak = peer.naks.fatal > 0};
}

}  // namespace

std::unique_ptr<QpTrace> SpareStretches::take() {
    if (spare_.empty()) return std::make_unique<QpTrace>();
    std::unique_ptr<QpTrace> stretch = std::move(spare_.back());
    spare_.pop_back();
    return stretch;
}

void SpareStretches::give_back(std::unique_ptr<QpTrace> stretch) {
    // Each of them may come to hold a long stretch, so their number and their size are bounded.
    constexpr std::size_t max_spare = 512;
    constexpr std::size_t max_packets = 128;
    if (spare_.size() == max_spare || stretch->packets.capacity() > max_packets) return;
    stretch->packets.clear();
    spare_.push_back(std::move(stretch));
}

OpenQp::OpenQp(const Channel& channel, const ConnectionSummary* summary, const Trace& trace)
    : channel_{channel}, summary_{summary}, facts_{facts_of(summary, trace)} {}

void OpenQp::add(TracePacket&& packet, Role role, SpareStretches& spare) {
    may_have_cut_ |= packet.settles_psns || packet.is_final || role == Role::cm || channel_.service == Service::ud;
    if (packet.is_final) end();
    if (!waiting_) waiting_ = spare.take();
    waiting_->packets.emplace_back(std::move(packet), role);
}

void OpenQp::end() {
    has_ended_ = may_have_cut_ = true;
}

void OpenQp::detach_packets(FrameNumber after, FrameNumber last) {
    if (!waiting_ || first_waiting_frame() > last) return;
    std::vector<QpPacket>& packets = waiting_->packets;
    if (packets.capacity() > 2 * packets.size()) packets.shrink_to_fit();
    for (QpPacket& packet : std::views::reverse(packets)) {
        if (packet.frame <= after) return;
        if (packet.frame <= last) packet.body = packet.body.detached();
    }
}

std::unique_ptr<QpTrace> OpenQp::plan_stretch(PlanningContext& context) {
    if (!std::exchange(may_have_cut_, false) || !waiting_) return nullptr;
    begin_stretch(*waiting_);
    const auto ends = find_stretch_ends(*waiting_, {numberings_[0].has_begun(), numberings_[1].has_begun()});
    if (!ends) return nullptr;
    std::unique_ptr<QpTrace> stretch = std::exchange(waiting_, context.spare.take());
    cut_stretch(*stretch, *ends, waiting_->packets);
    if (waiting_->packets.empty()) context.spare.give_back(std::move(waiting_));
    if (!stretch->packets.empty()) plan(*stretch, *ends, context);
    has_planned_ |= !stretch->packets.empty();
    if (stretch->packets.empty()) context.spare.give_back(std::exchange(stretch, nullptr));
    return stretch;
}

void OpenQp::begin_stretch(QpTrace& stretch) {
    stretch = {.channel = channel_,
               .packets = std::move(stretch.packets),
               .summary = summary_,
               .facts = facts_,
               .is_first = !has_planned_,
               .is_last = std::exchange(has_ended_, false)};
    stretch.backlog = stretch.packets.size();
}

void OpenQp::plan(QpTrace& stretch, const StretchEnds& ends, PlanningContext& context) {
    auto& [trace, options, remarks, budget, spare] = context;
    if (const auto transaction = channel_.transaction) {
        drop_transaction_without_request(stretch, *transaction, remarks);
    } else {
        if (stretch.is_first || stretch.has_cm()) choose_connection_setup(stretch, options.peer, remarks);
        find_recorded_qpns(stretch);
        restore_acknowledged_copies(stretch);
    }
    peer_has_spoken_ = peer_has_spoken_ || !std::ranges::all_of(stretch.packets, &QpPacket::is_ours);
    stretch.peer_has_spoken = peer_has_spoken_;
    choose_path_mtu(stretch, options.analysis.path_mtu);
    if (options.peer == PeerKind::agent && !options.analysis.path_mtu && stretch.is_first)
        explain_nak_by_path_mtu(stretch, remarks);

    const bool is_connected = channel_.service != Service::ud;
    for (const bool requester : {ours, peers}) {
        const std::size_t side = requester ? 1 : 0;
        if (is_connected) numberings_.at(side).enter(stretch, ends.at(side), remarks);
    }
    if (!is_connected) number_datagrams(stretch);
    stretch.channel.responses_end = 0;
    prepare_packets(stretch, trace, options, budget, remarks);
    choose_packets(stretch, trace, remarks);
    for (const SequenceNumbering& numbering : numberings_) {
        if (is_connected) numbering.leave(stretch);
    }
    count_from_start_of_plan(stretch);
    channel_ = stretch.channel;
}

/// The first stretch decides whether CM connects the QPs. The plan waits for each of the peer's CM messages only once.
void OpenQp::choose_connection_setup(QpTrace& stretch, PeerKind peer, Remarks& remarks) {
    if (stretch.is_first) why_without_cm_ = why_without_cm(stretch, peer);
    if (why_without_cm_) {
        std::erase_if(stretch.packets, [&](const QpPacket& packet) {
            if (packet.role == Role::cm) remarks.add(*why_without_cm_, packet.frame);
            return packet.role == Role::cm;
        });
        return;
    }
    if (!stretch.is_first) {
        std::erase_if(stretch.packets, [](const QpPacket& packet) {
            return packet.is(Role::cm, peers) && !packet.is_cm(CmKind::dreq) && !packet.is_cm(CmKind::drep) &&
                   !packet.is_cm(CmKind::rej);
        });
        return;
    }
    stretch.channel.uses_cm = true;
    for (const CmKind kind : {CmKind::req, CmKind::sidr_req}) {
        if (const QpPacket* request = stretch.find_cm(kind, peers))
            stretch.channel.calls = service_asked_in(request->body.cm().value()).value().id;
    }
}

/// Datagrams have no sequence, so the peer's are counted.
void OpenQp::number_datagrams(QpTrace& stretch) {
    stretch.first_psns[0] = datagrams_;
    for (QpPacket& packet : stretch.packets) packet.psn = packet.is(Role::request, peers) ? datagrams_++ : 0;
}

/// For what the stages have counted from the start of the stretch, apart from the PSNs of its packets.
void OpenQp::count_from_start_of_plan(QpTrace& stretch) {
    RelativePsn& responses_end = stretch.channel.responses_end;
    responses_end =
        responses_end > 0 || stretch.is_first ? stretch.first_psn_of(ours) + responses_end : channel_.responses_end;
    const std::uint64_t earlier_responses = responses_;
    for (QpPacket& packet : stretch.packets) {
        if (packet.after_responses > 0) packet.after_responses += earlier_responses;
        if (packet.is(Role::response, ours) && !packet.is_withheld) ++responses_;
    }
}

}  // namespace rdmascope::replay
