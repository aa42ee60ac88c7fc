// Generates the packets that the capture missed although their receiver got them, so that all others keep their PSNs.

#include "engine/base/interval_set.hpp"
#include "engine/wire/conformance.hpp"
#include "replay/planner/qp/editing.hpp"

namespace rdmascope::replay {
namespace {

/// The R_Key of a message whose RETH the capture missed.
constexpr MemoryKey generated_key{0x0F111ED0};

/// What a generated packet costs, apart from its bytes.
constexpr std::size_t packet_overhead = sizeof(QpPacket) + sizeof(Headers);

/// A longer gap is filled only if a response confirms it. Otherwise the requester may just count wrongly.
constexpr RelativePsn max_unconfirmed_gap = 16'384;

Body make_body(Service service, Operation operation, Position position, std::size_t size, Headers headers) {
    headers.opcode = find_opcode(service, operation, position).value();
    return Body{build_transport(headers, ByteVector(size))};
}

void require_budget(std::size_t budget, std::size_t cost, const QpPacket& next) {
    if (cost > budget)
        refuse(next.frame, "the capture missed too many packets before it, and replay cannot generate them all");
}

void spend(std::size_t& budget, std::size_t cost, const QpPacket& next) {
    require_budget(budget, cost, next);
    budget -= cost;
}

/// Fills the gaps in the PSN sequence of one requester.
class GapFiller {
public:
    GapFiller(QpTrace& qp, bool requester, std::size_t& budget)
        : qp_{qp}, requester_{requester}, mtu_{bytes_in(qp.channel.mtu)}, budget_{budget} {
        RelativePsn acknowledged = 0;
        for (const QpPacket& packet : qp.packets) {
            if (packet.is(Role::request, requester)) {
                if (!requests_.try_emplace(packet.psn, &packet).second) retransmitted_.insert(packet.psn);
            } else if (packet.is(Role::response, !requester)) {
                responses_.try_emplace(packet.psn, &packet);
                if (packet.opcode().operation != Operation::acknowledge) note_data(packet);
                if (packet.is_answer(Answer::sequence_nak)) sequence_naks_.insert(packet.psn);
                acknowledged = std::max(acknowledged, packet.acknowledges_before());
            }
        }
        sequence_naks_.erase(sequence_naks_.begin(), sequence_naks_.lower_bound(acknowledged));
    }

    /// Each generated request is stored under the PSN of the recorded request that follows it.
    std::multimap<RelativePsn, QpPacket> make_requests(bool has_capture_drops) {
        // A gap in our own PSNs is replayed as a gap, unless responses or other drops point to the capture.
        const bool may_be_real = responses_.empty() && (!has_capture_drops || !qp_.channel.is_reliable());
        if (requests_.empty() || (requester_ == ours && may_be_real)) return {};
        for (RelativePsn psn = 0; psn < requests_.rbegin()->first && !has_reached_real_gap_;) psn = fill_message(psn);
        return std::exchange(generated_, {});
    }

    /// The same for our responses to READs and atomics. Without them, the target would retransmit its request.
    std::multimap<RelativePsn, QpPacket> make_responses(bool may_lack_packets) {
        // If the connection went on, the last retransmission of each request got its responses.
        const bool were_retries_answered =
            may_lack_packets && qp_.summary != nullptr && !is_failure(qp_.summary->verdict);
        for (const auto& [first, request] : requests_) {
            const Operation operation = response_to(request->opcode().operation);
            const RelativePsn end = qp_.end_of(*request);
            // A request that resumes a READ gets its responses in its own turn.
            const auto is_retransmitted = [&](RelativePsn psn) {
                return psn == first ? retransmitted_.contains(psn) && !were_retries_answered : requests_.contains(psn);
            };
            for (RelativePsn psn = first; psn < end && operation != Operation::acknowledge && !is_retransmitted(psn);
                 ++psn) {
                const auto next = responses_.lower_bound(psn);
                if (next == responses_.end() || next->second->is_answer(Answer::fatal_nak) ||
                    data_responses_.contains(psn))
                    continue;
                const auto index = static_cast<std::uint32_t>(psn - first);
                const bool is_read = request->opcode().operation == Operation::read;
                const std::size_t size = is_read ? std::min(mtu_, request->headers().length - index * mtu_) : 0;
                add(*next->second, psn,
                    make_body(qp_.channel.service, operation,
                              position_in_message(index, static_cast<std::uint32_t>(end - first)), size,
                              headers_like(*next->second)));
            }
        }
        return std::exchange(generated_, {});
    }

private:
    /// The rest of a READ starts with a First again, so only a Middle or Last shows where a PSN lies in its READ.
    void note_data(const QpPacket& response) {
        const QpPacket*& known = data_responses_[response.psn];
        if (known == nullptr || (known->opcode().starts_message() && !response.opcode().starts_message()))
            known = &response;
    }

    const QpPacket* request_at(RelativePsn psn) const {
        const auto found = requests_.find(psn);
        return found != requests_.end() ? found->second : nullptr;
    }

    static Headers headers_like(const QpPacket& packet) {
        const Headers& headers = packet.headers();
        return {.migrated = headers.migrated, .pkey = headers.pkey, .dest_qp = headers.dest_qp, .srq = headers.srq};
    }

    void add(const QpPacket& next, RelativePsn psn, Body body) {
        spend(budget_, packet_overhead + body.size(), next);
        const TracePacket packet{.frame = next.frame,
                                 .time = next.time,
                                 .is_ours = next.is_ours,
                                 .body = std::move(body),
                                 .traffic_class = next.traffic_class,
                                 .psn = psn,
                                 .fate = next.fate == Fate::timed_out ? Fate::timed_out : Fate::unknown};
        generated_.emplace(next.psn, QpPacket{packet, next.role});
    }

    /// Adds nothing if the trace has this PSN or no later one. Filling ends at a PSN of ours that a sequence NAK asks
    /// for in vain, because that packet never arrived.
    void add_request(RelativePsn psn, Operation operation, Position position, std::size_t size,
                     std::uint32_t length = 0) {
        const auto next = requests_.lower_bound(psn);
        has_reached_real_gap_ |=
            requester_ == ours && sequence_naks_.contains(psn) && next != requests_.end() && next->first != psn;
        if (has_reached_real_gap_ || next == requests_.end() || next->first == psn) return;
        if (next->first - psn > max_unconfirmed_gap && qp_.channel.is_reliable() &&
            responses_.lower_bound(psn) == responses_.end()) {
            if (requester_ == peers)
                refuse(next->second->frame,
                       "its PSN jumps, and no response shows that the PSNs in between were ever sent");
            has_reached_real_gap_ = true;
            return;
        }
        Headers headers = headers_like(*next->second);
        headers.key = generated_key;
        headers.address = static_cast<std::uint64_t>(psn) * mtu_;
        headers.length = length;
        headers.ack_request = qp_.channel.is_reliable() && (position == Position::only || position == Position::last);
        add(*next->second, psn, make_body(qp_.channel.service, operation, position, size, headers));
    }

    /// Returns the first PSN after the message that starts at `psn`.
    RelativePsn fill_message(RelativePsn psn) {
        const QpPacket* request = request_at(psn);
        if (request != nullptr) {
            const OpcodeInfo& opcode = request->opcode();
            if (opcode.position != Position::first || request->is_malformed) return qp_.end_of(*request);
            return opcode.operation == Operation::write
                       ? fill_packets(psn, Operation::write, request->headers().length)
                       : fill_packets(psn, opcode.operation, length_from(psn, opcode.operation));
        }
        const auto data = data_responses_.lower_bound(psn);
        if (data != data_responses_.end() &&
            (data->first == psn || (data->first == psn + 1 && !data->second->opcode().starts_message())))
            return fill_rd_atomic(psn);
        const QpPacket* next = request_at(psn + 1);
        if (next != nullptr && !next->opcode().starts_message())
            return fill_packets(psn, next->opcode().operation, length_from(psn, next->opcode().operation));
        // An empty WRITE takes a PSN, and needs neither a key nor a receive.
        require_budget_for_empty_writes(psn);
        add_request(psn, Operation::write, Position::only, 0);
        return psn + 1;
    }

    /// A PSN that jumps by millions is refused at once, and not when the packets before it have filled the memory.
    void require_budget_for_empty_writes(RelativePsn first) const {
        const auto& [next_psn, next] = *requests_.upper_bound(first);
        RelativePsn end = next_psn;
        if (const auto data = data_responses_.upper_bound(first); data != data_responses_.end())
            end = std::min(end, data->first);
        if (const auto nak = sequence_naks_.lower_bound(first); requester_ == ours && nak != sequence_naks_.end())
            end = std::min(end, *nak);
        // The PSN before the end may start a message instead.
        const auto writes = static_cast<std::size_t>(std::max<RelativePsn>(end - 1 - first, 0));
        require_budget(budget_, writes * (packet_overhead + Bth::size + Reth::size), *next);
    }

    /// The length of the message that starts at `first`. If the capture missed its Last packet, that is assumed to come
    /// directly after its last captured packet.
    std::uint32_t length_from(RelativePsn first, Operation operation) const {
        RelativePsn latest = first;
        for (auto next = requests_.upper_bound(first); next != requests_.end(); ++next) {
            const OpcodeInfo& opcode = next->second->opcode();
            const auto response = data_responses_.upper_bound(latest);
            const bool continues_message = opcode.operation == operation && !opcode.starts_message() &&
                                           (response == data_responses_.end() || response->first > next->first);
            if (!continues_message || static_cast<std::uint64_t>(next->first - first + 2) * mtu_ > max_message_size)
                break;
            latest = next->first;
            if (opcode.ends_message())
                return static_cast<std::uint32_t>(latest - first) * mtu_ +
                       static_cast<std::uint32_t>(next->second->body.payload().size());
        }
        return static_cast<std::uint32_t>(latest - first + 2) * mtu_;
    }

    RelativePsn fill_packets(RelativePsn first, Operation operation, std::uint32_t length) {
        const std::uint32_t packets = packets_in(length, qp_.channel.mtu);
        for (std::uint32_t index = 0;
             index < packets && first + index < requests_.rbegin()->first && !has_reached_real_gap_; ++index) {
            const QpPacket* known = request_at(first + index);
            if (index > 0 && known != nullptr && known->opcode().starts_message()) return first + index;
            add_request(first + index, operation, position_in_message(index, packets),
                        std::min(mtu_, length - index * mtu_), length);
        }
        return first + packets;
    }

    /// Generates a READ or atomic request from its responses.
    RelativePsn fill_rd_atomic(RelativePsn psn) {
        if (data_responses_.lower_bound(psn)->second->opcode().operation == Operation::atomic_acknowledge) {
            add_request(psn, Operation::fetch_add, Position::only, 0);
            return psn + 1;
        }
        RelativePsn last = psn;
        const auto& [next_psn, next_request] = *requests_.upper_bound(psn);
        const QpPacket* last_response = nullptr;
        auto next = data_responses_.lower_bound(psn);
        for (; next != data_responses_.end() && next->first < next_psn; ++next) {
            // The PSN after a First or Middle belongs to the same READ, even if the rest of the READ starts there.
            const OpcodeInfo& opcode = next->second->opcode();
            if (opcode.operation != Operation::read_response || (next->first > last + 1 && opcode.starts_message()))
                break;
            last = next->first;
            last_response = next->second;
            if (opcode.ends_message()) break;
        }
        const bool is_open = last_response == nullptr || !last_response->opcode().ends_message();
        const bool goes_on_at_request =
            next_psn == last + 1 ||
            (next != data_responses_.end() && next->first == next_psn && !next->second->opcode().starts_message());
        if (is_open && goes_on_at_request && next_request->opcode().operation == Operation::read)
            return fill_resumed_read(psn, *next_request);
        const std::uint32_t tail =
            is_open ? 2 * mtu_ : static_cast<std::uint32_t>(last_response->body.payload().size());
        const std::uint32_t length = static_cast<std::uint32_t>(last - psn) * mtu_ + tail;
        add_request(psn, Operation::read, Position::only, 0, length);
        return psn + packets_in(length, qp_.channel.mtu);
    }

    /// Generates a READ from the request for its rest.
    RelativePsn fill_resumed_read(RelativePsn psn, const QpPacket& rest) {
        const std::uint32_t skipped = static_cast<std::uint32_t>(rest.psn - psn) * mtu_;
        Headers headers = rest.headers();
        headers.address -= skipped;
        headers.length += skipped;
        add(rest, psn, make_body(qp_.channel.service, Operation::read, Position::only, 0, headers));
        return qp_.end_of(rest);
    }

    QpTrace& qp_;
    bool requester_;
    std::uint32_t mtu_;
    std::size_t& budget_;
    std::map<RelativePsn, const QpPacket*> requests_;  ///< the first copy of each
    std::map<RelativePsn, const QpPacket*> responses_;
    std::map<RelativePsn, const QpPacket*> data_responses_;  ///< the responses other than ACKs and NAKs
    std::set<RelativePsn> retransmitted_;
    std::set<RelativePsn> sequence_naks_;  ///< for PSNs that are never acknowledged
    std::multimap<RelativePsn, QpPacket> generated_;
    bool has_reached_real_gap_ = false;
};

/// Puts generated packets before every copy of the packet that follows them, because a retry included them too.
void insert(QpTrace& qp, const std::multimap<RelativePsn, QpPacket>& generated, std::size_t& budget, Remarks& remarks) {
    if (generated.empty()) return;
    const QpPacket& any = generated.begin()->second;
    remarks.add("added: packets that the capture missed although their receiver got them, with zeros as payload",
                any.frame, generated.size());
    std::vector<QpPacket> packets;
    std::size_t inserted = 0;
    for (const QpPacket& packet : qp.packets) {
        const auto [first, last] = generated.equal_range(packet.psn);
        for (auto entry = first; entry != last && packet.is(any.role, any.is_ours); ++entry) {
            if (++inserted > generated.size()) spend(budget, sizeof(QpPacket) + sizeof(Step), packet);
            packets.push_back(entry->second);
        }
        packets.push_back(packet);
    }
    qp.packets = std::move(packets);
}

bool skips_a_psn(const QpTrace& qp, bool requester) {
    RelativePsn next = 0;
    for (const QpPacket& packet : qp.packets) {
        if (!packet.is(Role::request, requester)) continue;
        if (packet.psn > next) return true;
        next = std::max(next, qp.end_of(packet));
    }
    return false;
}

bool lacks_response_to_rd_atomic(const QpTrace& qp) {
    IntervalSet<RelativePsn> answered;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::response, ours) && packet.opcode().operation != Operation::acknowledge)
            answered.add(packet.psn, packet.psn + 1);
    }
    return std::ranges::any_of(qp.packets, [&](const QpPacket& packet) {
        return packet.is(Role::request, peers) && packet.is_rd_atomic() &&
               answered.count(packet.psn, qp.end_of(packet)) < qp.end_of(packet) - packet.psn;
    });
}

/// The rest of a READ starts with a First again. In the whole READ, that response is a Middle or the Last. The target
/// always responds to the whole READ first. As the requester, it knows no other if the capture missed the request for
/// the rest.
void join_resumed_reads(QpTrace& qp, bool requester, Remarks& remarks) {
    IntervalSet<RelativePsn> inside_reads;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, requester) && packet.is_rd_atomic())
            inside_reads.add(packet.psn + 1, qp.end_of(packet));
    }
    if (inside_reads.empty()) return;
    std::set<RelativePsn> resumptions;
    for (const QpPacket& packet : qp.packets) {
        if (packet.is(Role::request, requester) && inside_reads.contains(packet.psn)) resumptions.insert(packet.psn);
    }
    for (QpPacket& packet : qp.packets) {
        const OpcodeInfo& opcode = packet.opcode();
        if (!packet.is(Role::response, !requester) || opcode.operation != Operation::read_response ||
            !opcode.starts_message() || !inside_reads.contains(packet.psn))
            continue;
        if (resumptions.contains(packet.psn) ? requester == ours : qp.facts.may_lack_packets) {
            set_starts_read(packet, false);
        } else if (requester == ours) {
            remarks.add(
                "expected to diverge: the peer starts the responses to a READ again, and the trace has no request for "
                "its rest",
                packet.frame);
        }
    }
}

}  // namespace

void fill_gaps(QpTrace& qp, const Trace& trace, std::size_t& budget, Remarks& remarks) {
    if (qp.channel.service == Service::ud) return;
    for (const bool requester : {ours, peers}) {
        if (skips_a_psn(qp, requester))
            insert(qp, GapFiller{qp, requester, budget}.make_requests(trace.has_capture_drops), budget, remarks);
        join_resumed_reads(qp, requester, remarks);
    }
    if (lacks_response_to_rd_atomic(qp))
        insert(qp, GapFiller{qp, peers, budget}.make_responses(qp.facts.may_lack_packets), budget, remarks);
}

}  // namespace rdmascope::replay
