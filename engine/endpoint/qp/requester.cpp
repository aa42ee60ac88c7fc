#include "engine/endpoint/qp/requester.hpp"

#include "engine/wire/conformance.hpp"

namespace rdmascope {
namespace {

/// A long message asks for an ACK this often, so that a retry need not go back to its start.
constexpr std::uint32_t ack_interval = 64;

/// With one message of at most 2^23 PSNs on top, this keeps every PSN in flight unambiguous.
constexpr std::uint32_t max_in_flight = 1 << 22;

std::optional<Opcode> opcode_for(Service service, const SendRequest& request, Position position) {
    HeaderSet extra = 0;
    if (position == Position::only || position == Position::last) {
        if (request.immediate) extra |= header_bit<Immdt>;
        if (request.invalidate) extra |= header_bit<Ieth>;
    }
    return find_opcode(service, request.operation, position, extra);
}

bool sends_data(Operation operation) {
    return operation == Operation::send || operation == Operation::write || operation == Operation::atomic_write;
}

}  // namespace

void Requester::start() {
    unanswered_ = next_ = never_sent_ = qp_.path.send_psn;
}

PostResult Requester::post(std::span<const SendRequest> requests) {
    if (qp_.state == QpState::created) return PostResult::not_connected;
    Ring<Entry>::Batch batch{queue_};
    for (const SendRequest& request : requests) {
        const auto opcode = opcode_for(qp_.config.service, request, Position::only);
        if (!opcode || info(*opcode).is_response()) return PostResult::unsupported;
        if (!batch.push({request})) return PostResult::queue_full;
    }
    batch.commit();
    return PostResult::posted;
}

std::optional<Outgoing> Requester::poll_transmit(Time now) {
    // C10-93.1.1 asks for no packet and no error.
    while (qp_.state == QpState::ready && !queue_.empty() && is_datagram_over_mtu(queue_[0].request))
        complete_oldest(CompletionStatus::success);
    if (qp_.state != QpState::ready || resume_at_ || sending_ == queue_.size()) return std::nullopt;
    Entry& entry = queue_[sending_];
    if (entry.psns == 0 && !begin(entry)) return std::nullopt;
    auto packet = next_packet(entry);
    if (!packet) return std::nullopt;

    // A response that overtakes a retry makes a READ resume although it was not the oldest entry.
    entry.was_retried |= entry.request.operation == Operation::read && next_ != entry.first_psn;
    const Psn end = entry.first_psn + entry.psns;
    next_ = entry.request.operation == Operation::read ? end : next_ + 1;
    if (offset_of(next_) > offset_of(never_sent_)) never_sent_ = next_;
    if (next_ == end) ++sending_;
    if (std::exchange(retries_one_packet_, false)) skip_to_never_sent();
    if (!qp_.is_reliable()) {
        advance(now, 1);
    } else if (!timeout_at_) {
        restart_timer(now);
    }
    return packet;
}

/// Gives the entry its PSNs, unless it must wait or cannot be carried out.
bool Requester::begin(Entry& entry) {
    const SendRequest& request = entry.request;
    if (const CompletionStatus status = validate(request); status != CompletionStatus::success) {
        if (sending_ == 0) complete_oldest(status);  // completions keep their order
        return false;
    }
    if (offset_of(next_) >= max_in_flight || (entry.awaits_data() && awaiting_data_ >= qp_.path.initiator_depth))
        return false;

    const bool is_segmented = request.operation == Operation::send || request.operation == Operation::write ||
                              request.operation == Operation::read;
    entry.first_psn = next_;
    entry.psns = is_segmented ? packets_in(static_cast<std::uint32_t>(request.local.length), qp_.path.mtu) : 1;
    if (entry.awaits_data()) ++awaiting_data_;
    return true;
}

bool Requester::is_datagram_over_mtu(const SendRequest& request) const {
    return qp_.config.service == Service::ud && request.local.length > bytes_in(qp_.path.mtu);
}

CompletionStatus Requester::validate(const SendRequest& request) const {
    const std::uint64_t length = request.local.length;
    const bool is_atomic =
        response_to(request.operation) == Operation::atomic_acknowledge || request.operation == Operation::atomic_write;
    if (length > max_message_size || (is_atomic && length != atomic_size)) return CompletionStatus::local_length_error;
    if (response_to(request.operation) != Operation::acknowledge && qp_.path.initiator_depth == 0)
        return CompletionStatus::local_qp_operation_error;
    if (length == 0 || request.operation == Operation::flush) return CompletionStatus::success;
    const bool may_use =
        qp_.find_region(request.local, sends_data(request.operation) ? Access::none : Access::local_write) != nullptr;
    return may_use ? CompletionStatus::success : CompletionStatus::local_protection_error;
}

std::optional<Outgoing> Requester::next_packet(Entry& entry) {
    const SendRequest& request = entry.request;
    const std::uint32_t index = (next_.value() - entry.first_psn.value()) % Psn::modulus;
    const std::uint64_t offset = std::uint64_t{index} * bytes_in(qp_.path.mtu);
    const Position position = sends_data(request.operation) ? position_in_message(index, entry.psns) : Position::only;
    const OpcodeInfo& opcode = info(opcode_for(qp_.config.service, request, position).value());

    Outgoing packet = qp_.start_packet(opcode.code, next_);
    Headers& headers = packet.headers;
    headers.solicited = request.solicited && opcode.ends_message();
    headers.ack_request = qp_.is_reliable() && (opcode.ends_message() || index % ack_interval == ack_interval - 1);
    // Only a READ has a RETH at an offset: when it resumes partway.
    headers.address = request.remote_address + offset;
    headers.key = request.remote_key;
    headers.length = static_cast<std::uint32_t>(request.local.length - offset);
    headers.swap_or_add = request.swap_or_add;
    headers.compare = request.compare;
    headers.flush_selectivity = request.flush_selectivity;
    headers.flush_placement = request.flush_placement;
    headers.srq = request.srq;
    headers.immediate = request.immediate.value_or(0);
    headers.invalidate = request.invalidate.value_or(MemoryKey{});
    if (qp_.config.service == Service::ud) {
        const bool asks_for_own_qkey = raw(request.qkey) >> 31 != 0;
        packet.route = request.route;
        headers.dest_qp = request.remote_qp;
        headers.qkey = asks_for_own_qkey ? qp_.config.qkey : request.qkey;
        headers.source_qp = qp_.qpn;
    }
    if (!sends_data(request.operation) || request.local.length == 0) return packet;

    const Region* region = qp_.find_region(request.local, Access::none);
    if (region == nullptr) {  // invalidated since the request began
        while (sending_ > 0) complete_oldest(CompletionStatus::flushed);
        complete_oldest(CompletionStatus::local_protection_error);
        return std::nullopt;
    }
    packet.payload = region->read(request.local.address + offset, std::min(headers.length, bytes_in(qp_.path.mtu)));
    return packet;
}

Disposition Requester::on_response(Time now, const Packet& packet) {
    const Syndrome syndrome = packet.syndrome();
    const Answer answer = answer_of(syndrome, qp_.config.service);
    const bool is_acknowledge = packet.opcode.operation == Operation::acknowledge;
    if (answer == Answer::reserved || (answer != Answer::ack && !is_acknowledge)) return Disposition::malformed;
    if (offset_of(packet.psn) >= offset_of(never_sent_)) return Disposition::stale_response;

    const bool is_plain_ack = is_acknowledge && answer == Answer::ack;
    if (!acknowledge_before(now, is_plain_ack ? packet.psn + 1 : packet.psn) && answer != Answer::fatal_nak)
        return on_early(packet);
    Disposition outcome = Disposition::accepted;
    if (!is_plain_ack && qp_.state == QpState::ready)
        outcome = is_acknowledge ? on_nak(now, packet.psn, syndrome) : on_data(now, packet);
    if (qp_.keeps_early_packets()) accept_kept(now);
    return outcome;
}

/// For a response that jumps past a missing READ or atomic response. Unless any order will do, that is an implied NAK,
/// and more like it are on their way.
Disposition Requester::on_early(const Packet& packet) {
    const bool is_kept = qp_.keeps_early_packets() && answer_of(packet.syndrome()) == Answer::ack &&
                         packet.psn - unanswered_ <= reorder_window;
    if (is_kept && packet.opcode.operation != Operation::acknowledge) {
        early_data_.add(packet);
    } else if (is_kept && (!early_ack_ || packet.psn - *early_ack_ > 0)) {
        early_ack_ = packet.psn;
    }
    const Disposition outcome = is_kept ? Disposition::accepted : Disposition::out_of_sequence;
    if (qp_.config.ordering == Ordering::any_order) return outcome;
    if (!std::exchange(has_retried_gap_, true)) {
        retry();
        retries_one_packet_ = qp_.config.ordering == Ordering::selective_repeat;
    }
    return outcome;
}

void Requester::accept_kept(Time now) {
    while (qp_.state == QpState::ready) {
        if (early_ack_ && (*early_ack_ - unanswered_ < 0 || acknowledge_before(now, *early_ack_ + 1)))
            early_ack_.reset();
        const auto first = early_data_.first_from(unanswered_);
        if (!first || !acknowledge_before(now, *first) || qp_.state != QpState::ready) return;
        on_data(now, early_data_.take_first().packet());
    }
}

/// False if a request that needs its own response stands in the way.
bool Requester::acknowledge_before(Time now, Psn psn) {
    while (unanswered_ != psn) {
        const Entry& oldest = queue_[0];
        if (oldest.awaits_data()) return false;
        advance(now, std::min(offset_of(psn), offset_of(oldest.first_psn + oldest.psns)));
    }
    return true;
}

/// The next `psns`, all of the oldest entry, have their answer.
void Requester::advance(Time now, std::uint32_t psns) {
    const bool overtakes_retry = psns > offset_of(next_);
    unanswered_ = unanswered_ + psns;
    if (overtakes_retry) next_ = unanswered_;
    if (unanswered_ == queue_[0].first_psn + queue_[0].psns) complete_oldest(CompletionStatus::success);
    retries_ = rnr_retries_ = 0;
    has_retried_gap_ = false;
    resume_at_.reset();
    restart_timer(now);
}

Disposition Requester::on_data(Time now, const Packet& packet) {
    const Entry& entry = queue_[0];
    const SendRequest& request = entry.request;
    const OpcodeInfo& opcode = packet.opcode;
    const std::uint32_t index = (packet.psn.value() - entry.first_psn.value()) % Psn::modulus;
    const auto fail = [&](CompletionStatus status) {
        complete_oldest(status);
        return Disposition::bad_response;
    };

    // The answer to a resumed READ starts again with a First, but Linux goes on with a Middle.
    const bool starts_right = opcode.starts_message() ? index == 0 || entry.was_retried : index > 0;
    if (opcode.operation != response_to(request.operation) || !starts_right ||
        opcode.ends_message() != (index + 1 == entry.psns)) {
        return fail(CompletionStatus::bad_response);
    }

    const std::uint64_t offset = std::uint64_t{index} * bytes_in(qp_.path.mtu);
    const std::uint64_t due = request.operation == Operation::read
                                  ? std::min<std::uint64_t>(request.local.length - offset, bytes_in(qp_.path.mtu))
                                  : 0;
    if (packet.payload_length() != due) return fail(CompletionStatus::local_length_error);

    Bytes data = packet.payload();
    std::array<Byte, atomic_size> original{};
    if (const auto value = packet.get(AtomicAckEth::original)) {
        store_le(original, *value);
        data = original;
    }
    if (!data.empty()) {
        Region* region = qp_.find_region(request.local, Access::local_write);
        if (region == nullptr) return fail(CompletionStatus::local_protection_error);
        region->write(request.local.address + offset, data);
    }
    advance(now, 1);
    return Disposition::accepted;
}

Disposition Requester::on_nak(Time now, Psn psn, Syndrome syndrome) {
    if (answer_of(syndrome, qp_.config.service) == Answer::fatal_nak) {
        while (offset_of(queue_[0].first_psn + queue_[0].psns) <= offset_of(psn))
            complete_oldest(CompletionStatus::flushed);
        complete_oldest(status_for(syndrome));
    } else if (resume_at_) {
        return Disposition::duplicate;  // such as the sequence NAK that Linux sends after an RNR NAK
    } else if (answer_of(syndrome) == Answer::sequence_nak) {
        retry();
        retries_one_packet_ = qp_.config.ordering == Ordering::selective_repeat;
    } else if (qp_.path.rnr_retry_count != max_retry_count && rnr_retries_++ == qp_.path.rnr_retry_count) {
        complete_oldest(CompletionStatus::rnr_retry_exceeded);
    } else {
        rewind();
        resume_at_ = now + rnr_wait(syndrome);
    }
    return Disposition::accepted;
}

void Requester::on_timer(Time now) {
    if (resume_at_ && *resume_at_ <= now) resume_at_.reset();
    if (timeout_at_ && *timeout_at_ <= now) retry();
}

void Requester::retry() {
    if (retries_++ == qp_.path.retry_count) {
        complete_oldest(CompletionStatus::retry_exceeded);
    } else {
        rewind();
    }
}

void Requester::rewind() {
    sending_ = 0;
    next_ = unanswered_;
    queue_[0].was_retried = true;
    retries_one_packet_ = false;
    timeout_at_.reset();
}

void Requester::skip_to_never_sent() {
    next_ = never_sent_;
    const auto is_sent = [&](const Entry& it) {
        return it.psns != 0 && offset_of(it.first_psn + it.psns) <= offset_of(never_sent_);
    };
    while (sending_ < queue_.size() && is_sent(queue_[sending_])) ++sending_;
}

void Requester::restart_timer(Time now) {
    timeout_at_.reset();
    if (qp_.is_reliable() && unanswered_ != never_sent_ && qp_.path.ack_timeout != 0)
        timeout_at_ = now + timeout_of(qp_.path.ack_timeout);
}

void Requester::complete_oldest(CompletionStatus status) {
    const Entry entry = queue_.pop();
    if (sending_ > 0) --sending_;
    if (entry.psns != 0 && entry.awaits_data()) --awaiting_data_;
    const SendRequest& request = entry.request;
    const bool succeeded = status == CompletionStatus::success;
    if (succeeded && !request.signalled) return;
    qp_.complete({.id = request.id,
                  .status = status,
                  .operation = request.operation,
                  .length = succeeded ? static_cast<std::uint32_t>(request.local.length) : 0});
}

void Requester::flush() {
    while (!queue_.empty()) complete_oldest(CompletionStatus::flushed);
    early_data_.clear();
    timeout_at_.reset();
    resume_at_.reset();
}

}  // namespace rdmascope
