#include "engine/endpoint/mad/mad_layer.hpp"

namespace rdmascope {
namespace {

// As in Linux.
constexpr Duration longest_transfer = std::chrono::seconds{40};
constexpr Duration memory_of_transfer = std::chrono::seconds{10};

constexpr std::size_t max_transfers = 1024;

}  // namespace

/// The initiator is the sender of whatever has the form of a request, as an ACK for a response does.
MadLayer::Key MadLayer::key_of(const RoutedMad& message, bool is_ours) const {
    const View<MadHeader> header = header_of(message.mad);
    const bool we_initiate = has_response_form(header) != is_ours;
    return {header[MadHeader::tid], header[MadHeader::management_class],
            we_initiate ? port_.gids.at(message.route.way.gid_index).value_or(GidEntry{}).gid
                        : message.route.way.destination};
}

void MadLayer::send(const MadRoute& route, ByteVector mad, MadRetries retries) {
    Sending sending{.route = route, .retries = retries, .retries_left = retries.count};
    std::ranges::copy(clip(mad, 0, mad_size), sending.first.begin());
    const View<MadHeader> header = header_of(sending.first);
    sending.awaits_response = !has_response_form(header) && header[MadHeader::method] != MadMethod::send;
    if (active_rmpp_in(sending.first)) sending.segments.emplace(std::move(mad));
    if (!sending.segments && !sending.awaits_response) {
        outbox_.push_back({route, sending.first});
        return;
    }
    const Key key = key_of({route, sending.first}, true);
    // Its TID may have served an earlier transaction.
    if (sending.awaits_response) receiving_.erase(key);
    sending_.try_emplace(key, std::move(sending));
}

std::optional<RoutedMad> MadLayer::poll_transmit(Time now) {
    if (auto queued = take_oldest(outbox_)) return queued;
    for (auto& [key, sending] : sending_) {
        const bool is_due = std::exchange(sending.is_due, false);
        const auto mad = sending.segments ? sending.segments->poll()
                         : is_due         ? std::optional{sending.first}
                                          : std::nullopt;
        if (!mad) continue;
        sending.deadline = now + sending.retries.timeout;
        return RoutedMad{sending.route, *mad};
    }
    return std::nullopt;
}

Disposition MadLayer::on_mad(Time now, const RoutedMad& received) {
    const Key key = key_of(received, false);
    const View<MadHeader> header = header_of(received.mad);
    const auto rmpp = active_rmpp_in(received.mad);
    if (rmpp && (*rmpp)[Rmpp::type] != RmppType::data) return on_control(now, key, received, *rmpp);

    if (!has_response_form(header)) {
        if (!served_.contains(header[MadHeader::management_class])) return refuse(received);
    } else if (!sending_.contains(key) && !(rmpp && receiving_.contains(key))) {
        return Disposition::stale_response;
    }
    if (rmpp) return on_segment(now, key, received);
    // The answer to an earlier copy is under way.
    if (!has_response_form(header) && sending_.contains(key)) return Disposition::duplicate;
    deliver(key, received.route, to_vector(received.mad));
    return Disposition::accepted;
}

Disposition MadLayer::refuse(const RoutedMad& request) {
    const MadMethod method = header_of(request.mad)[MadHeader::method];
    if (method == MadMethod::get || method == MadMethod::set) {
        RoutedMad response = request;
        Editor<MadHeader>{response.mad}
            .set(MadHeader::method, MadMethod::get_response)
            .set(MadHeader::status, mad_status_unsupported);
        if (active_rmpp_in(response.mad)) Editor<Rmpp>{response.mad}.set(Rmpp::active, false);
        outbox_.push_back(response);
    }
    return Disposition::unsupported_operation;
}

Disposition MadLayer::on_control(Time now, const Key& key, const RoutedMad& received, View<Rmpp> rmpp) {
    const RmppType type = rmpp[Rmpp::type];
    const auto found = sending_.find(key);
    if (type == RmppType::stop || type == RmppType::abort) {
        if (found == sending_.end() && !receiving_.contains(key)) return Disposition::stale_response;
        give_up(key, MadEvent::Kind::aborted);
        return Disposition::accepted;
    }
    if (type != RmppType::ack) {
        outbox_.push_back({received.route, build_rmpp_control(received.mad, RmppType::abort, RmppStatus::bad_type)});
        return Disposition::malformed;
    }
    if (found == sending_.end() || !found->second.segments) return Disposition::stale_response;

    Sending& sending = found->second;
    RmppSender& segments = *sending.segments;
    const std::uint32_t before = segments.acknowledged();
    if (const auto status = rmpp[Rmpp::version] == 1 ? segments.on_ack(rmpp) : RmppStatus::bad_version) {
        give_up(key, MadEvent::Kind::aborted, status);
        return Disposition::malformed;
    }
    if (segments.acknowledged() == before) return Disposition::duplicate;
    sending.retries_left = sending.retries.count;
    sending.deadline = now + sending.retries.timeout;
    if (segments.is_done() && !sending.awaits_response) sending_.erase(found);
    return Disposition::accepted;
}

Disposition MadLayer::on_segment(Time now, const Key& key, const RoutedMad& received) {
    const auto end_with = [&](RmppType type, RmppStatus status) {
        outbox_.push_back({received.route, build_rmpp_control(received.mad, type, status)});
    };
    if (peek(received.mad, Rmpp::version) != 1) {
        end_with(RmppType::abort, RmppStatus::bad_version);
        return Disposition::malformed;
    }
    if (receiving_.size() >= max_transfers && !receiving_.contains(key)) {
        end_with(RmppType::stop, RmppStatus::out_of_resources);
        return Disposition::no_receive;
    }
    Receiving& receiving =
        receiving_.try_emplace(key, Receiving{received.route, received.mad, {}, now + longest_transfer}).first->second;
    const bool was_done = receiving.segments.is_done();
    if (const auto answer = receiving.segments.on_segment(received.mad)) outbox_.push_back({received.route, *answer});
    if (receiving.segments.has_failed()) {
        give_up(key, MadEvent::Kind::aborted);
        return Disposition::malformed;
    }
    if (was_done) return Disposition::duplicate;

    // The response has begun, so its request is not sent again.
    if (const auto request = sending_.find(key); request != sending_.end()) request->second.deadline.reset();
    if (receiving.segments.is_done()) {
        receiving.deadline = now + memory_of_transfer;
        deliver(key, received.route, receiving.segments.take());
    }
    return Disposition::accepted;
}

void MadLayer::deliver(const Key& key, const MadRoute& route, ByteVector mad) {
    const bool is_response = has_response_form(header_of(mad));
    if (is_response) sending_.erase(key);
    events_.push_back({is_response ? MadEvent::Kind::response : MadEvent::Kind::request, route, std::move(mad)});
}

/// Ends both directions of the transaction, and tells the peer if there is a status for it.
void MadLayer::give_up(const Key& key, MadEvent::Kind why, std::optional<RmppStatus> abort) {
    const auto sending = sending_.extract(key);
    const auto receiving = receiving_.extract(key);
    if (!sending && !receiving) return;
    RoutedMad about = sending ? RoutedMad{sending.mapped().route, sending.mapped().first}
                              : RoutedMad{receiving.mapped().route, receiving.mapped().first};
    events_.push_back({why, about.route, to_vector(clip(about.mad, 0, Rmpp::size))});
    if (!abort) return;
    const MadMethod method = header_of(about.mad)[MadHeader::method];
    about.mad = build_rmpp_control(about.mad, RmppType::abort, *abort);
    if (sending) Editor<MadHeader>{about.mad}.set(MadHeader::method, method);
    outbox_.push_back(about);
}

void MadLayer::on_timer(Time now) {
    std::vector<std::pair<Key, std::optional<RmppStatus>>> expired;
    for (auto& [key, sending] : sending_) {
        if (!sending.deadline || *sending.deadline > now) continue;
        sending.deadline.reset();
        const bool is_midway = sending.segments && !sending.segments->is_done();
        // A request whose segments have all arrived is not sent again.
        if (sending.retries_left-- == 0 || (sending.segments && !is_midway)) {
            expired.emplace_back(key, is_midway ? std::optional{RmppStatus::too_many_retries} : std::nullopt);
        } else if (is_midway) {
            sending.segments->rewind();
        } else {
            sending.is_due = true;
        }
    }
    std::erase_if(receiving_, [&](const auto& entry) {
        if (entry.second.deadline > now) return false;
        if (!entry.second.segments.is_done()) expired.emplace_back(entry.first, RmppStatus::first_abort);
        return entry.second.segments.is_done();
    });
    for (const auto& [key, status] : expired) give_up(key, MadEvent::Kind::timed_out, status);
}

std::optional<Time> MadLayer::next_deadline() const {
    std::optional<Time> deadline;
    for (const auto& [key, sending] : sending_) deadline = earliest(deadline, sending.deadline);
    for (const auto& [key, receiving] : receiving_) deadline = earliest(deadline, receiving.deadline);
    return deadline;
}

}  // namespace rdmascope
