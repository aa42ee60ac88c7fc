// Makes up the packets that the capture lost and the receiver got, so that the PSNs of the others can stay.

#include "engine/wire/conformance.hpp"
#include "replay/planner/qp_trace.hpp"

namespace rdmascope::replay {
namespace {

/// For messages whose own key the capture lost.
constexpr MemoryKey made_up_key{0x0F111ED0};

constexpr std::string_view filled_in = "made up, with zeros: packets that the capture lost and their receiver got";

Body make_body(Service service, Operation operation, Position position, std::size_t size, Headers headers) {
    headers.opcode = find_opcode(service, operation, position).value_or(Opcode{});
    return Body{build_transport(headers, ByteVector(size))};
}

void require_allowance(std::size_t allowance, std::size_t cost, const QpPacket& next) {
    if (cost > allowance) refuse(next.frame(), "the capture lost too many packets before it to make them up");
}

void spend(std::size_t& allowance, std::size_t cost, const QpPacket& next) {
    require_allowance(allowance, cost, next);
    allowance -= cost;
}

/// Fills one of a conversation's two PSN sequences.
class Filler {
public:
    Filler(QpTrace& conversation, bool of_ours, std::size_t& allowance)
        : conversation_{conversation}, of_ours_{of_ours}, mtu_{bytes_in(conversation.mtu)}, allowance_{allowance} {
        for (const QpPacket& turn : conversation.turns) {
            if (turn.is(Role::request, of_ours)) {
                if (!requests_.try_emplace(turn.psn, &turn).second) resent_.insert(turn.psn);
            } else if (turn.is(Role::response, !of_ours)) {
                responses_.try_emplace(turn.psn, &turn);
                if (turn.opcode().operation != Operation::acknowledge) data_.try_emplace(turn.psn, &turn);
                if (turn.is_answer(Answer::sequence_nak)) asked_for_.insert(turn.psn);
            }
        }
    }

    /// By the PSN of the recorded request that they go before.
    std::multimap<RelativePsn, QpPacket> make_requests(bool capture_loses_packets) {
        // Our own gap stays one if nothing speaks for the capture's loss.
        const bool may_be_real =
            responses_.empty() && (!capture_loses_packets || conversation_.channel.service != Service::rc);
        if (requests_.empty() || (of_ours_ && may_be_real)) return {};
        for (RelativePsn psn = 0; psn < requests_.rbegin()->first && !is_stuck_;) psn = fill_message(psn);
        return std::exchange(made_, {});
    }

    /// By the PSN of the recorded response that they go before. The endpoint would ask for them again.
    std::multimap<RelativePsn, QpPacket> make_responses() {
        for (const auto& [first, request] : requests_) {
            const Operation operation = response_to(request->opcode().operation);
            const RelativePsn end = conversation_.end_of(*request);
            const auto is_resent = [&](RelativePsn psn) {
                return psn == first ? resent_.contains(psn) : requests_.contains(psn);
            };
            for (RelativePsn psn = first; psn < end && operation != Operation::acknowledge && !is_resent(psn); ++psn) {
                const auto next = responses_.lower_bound(psn);
                if (next == responses_.end() || next->second->is_answer(Answer::fatal_nak) || data_.contains(psn))
                    continue;
                const auto index = static_cast<std::uint32_t>(psn - first);
                const bool is_read = request->opcode().operation == Operation::read;
                const std::size_t size = is_read ? std::min(mtu_, request->body().headers().length - index * mtu_) : 0;
                add(*next->second, psn,
                    make_body(Service::rc, operation,
                              position_in_message(index, static_cast<std::uint32_t>(end - first)), size,
                              like(*next->second)));
            }
        }
        return std::exchange(made_, {});
    }

private:
    const QpPacket* request_at(RelativePsn psn) const {
        const auto found = requests_.find(psn);
        return found != requests_.end() ? found->second : nullptr;
    }

    static Headers like(const QpPacket& turn) {
        const Headers& headers = turn.body().headers();
        return {.migrated = headers.migrated, .pkey = headers.pkey, .dest_qp = headers.dest_qp};
    }

    void add(const QpPacket& next, RelativePsn psn, Body body) {
        spend(allowance_, sizeof(TracePacket) + body.bytes().size(), next);
        TracePacket& packet =
            conversation_.made_up.emplace_back(TracePacket{.frame = next.frame(),
                                                           .time = next.packet->time,
                                                           .is_ours = next.is_ours,
                                                           .body = std::move(body),
                                                           .traffic_class = next.packet->traffic_class});
        packet.captured = packet.body.bytes().size();
        if (next.packet->fate == Fate::timed_out) packet.fate = Fate::timed_out;
        made_.emplace(next.psn, QpPacket{packet, next.place, next.role, psn});
    }

    /// A request that the responder asked for was lost on the network, and one behind the last is not needed.
    void add_request(RelativePsn psn, Operation operation, Position position, std::size_t size,
                     std::uint32_t length = 0) {
        const auto next = requests_.lower_bound(psn);
        is_stuck_ |= of_ours_ && asked_for_.contains(psn) && next != requests_.end() && next->first != psn;
        if (is_stuck_ || next == requests_.end() || next->first == psn) return;
        Headers headers = like(*next->second);
        headers.key = made_up_key;
        headers.address = static_cast<std::uint64_t>(psn) * mtu_;
        headers.length = length;
        headers.ack_request =
            conversation_.channel.service == Service::rc && (position == Position::only || position == Position::last);
        add(*next->second, psn, make_body(conversation_.channel.service, operation, position, size, headers));
    }

    /// Returns the PSN behind the message that starts at `psn`.
    RelativePsn fill_message(RelativePsn psn) {
        const QpPacket* request = request_at(psn);
        if (request != nullptr) {
            const OpcodeInfo& opcode = request->opcode();
            if (opcode.position != Position::first || request->packet->is_malformed)
                return conversation_.end_of(*request);
            return opcode.operation == Operation::write
                       ? fill_packets(psn, Operation::write, request->body().headers().length)
                       : fill_packets(psn, opcode.operation, length_from(psn, opcode.operation));
        }
        const auto data = data_.lower_bound(psn);
        if (data != data_.end() &&
            (data->first == psn || (data->first == psn + 1 && !data->second->opcode().starts_message())))
            return fill_fetch(psn);
        const QpPacket* next = request_at(psn + 1);
        if (next != nullptr && !next->opcode().starts_message())
            return fill_packets(psn, next->opcode().operation, length_from(psn, next->opcode().operation));
        // An empty WRITE takes a PSN, and needs neither a key nor a receive.
        require_allowance_for_empty_writes(psn);
        add_request(psn, Operation::write, Position::only, 0);
        return psn + 1;
    }

    /// A PSN that jumps by millions is refused at once, and not when the packets before it have filled the memory.
    void require_allowance_for_empty_writes(RelativePsn first) const {
        const auto& [next_psn, next] = *requests_.upper_bound(first);
        RelativePsn end = next_psn;
        if (const auto data = data_.upper_bound(first); data != data_.end()) end = std::min(end, data->first);
        if (const auto asked = asked_for_.lower_bound(first); of_ours_ && asked != asked_for_.end())
            end = std::min(end, *asked);
        // The PSN before the end may start a message instead.
        const auto writes = static_cast<std::size_t>(std::max<RelativePsn>(end - 1 - first, 0));
        require_allowance(allowance_, writes * (sizeof(TracePacket) + Bth::size + Reth::size), *next);
    }

    /// Of a message that starts at `first`: it runs to the next Last, or else to the gap after its last known packet.
    std::uint32_t length_from(RelativePsn first, Operation operation) const {
        RelativePsn latest = first;
        for (auto next = requests_.upper_bound(first); next != requests_.end(); ++next) {
            const OpcodeInfo& opcode = next->second->opcode();
            const auto fetch = data_.upper_bound(latest);
            const bool goes_on = opcode.operation == operation && !opcode.starts_message() &&
                                 (fetch == data_.end() || fetch->first > next->first);
            if (!goes_on || static_cast<std::uint64_t>(next->first - first + 2) * mtu_ > max_message_size) break;
            latest = next->first;
            if (opcode.ends_message())
                return static_cast<std::uint32_t>(latest - first) * mtu_ +
                       static_cast<std::uint32_t>(next->second->body().payload().size());
        }
        return static_cast<std::uint32_t>(latest - first + 2) * mtu_;
    }

    RelativePsn fill_packets(RelativePsn first, Operation operation, std::uint32_t length) {
        const std::uint32_t packets = packets_in(length, conversation_.mtu);
        for (std::uint32_t index = 0; index < packets && first + index < requests_.rbegin()->first && !is_stuck_;
             ++index) {
            const QpPacket* known = request_at(first + index);
            if (index > 0 && known != nullptr && known->opcode().starts_message()) return first + index;
            add_request(first + index, operation, position_in_message(index, packets),
                        std::min(mtu_, length - index * mtu_), length);
        }
        return first + packets;
    }

    /// The responses show what was asked for.
    RelativePsn fill_fetch(RelativePsn psn) {
        if (data_.lower_bound(psn)->second->opcode().operation == Operation::atomic_acknowledge) {
            add_request(psn, Operation::fetch_add, Position::only, 0);
            return psn + 1;
        }
        RelativePsn last = psn;
        const RelativePsn next_request = requests_.upper_bound(psn)->first;
        const QpPacket* closing = nullptr;
        for (auto next = data_.lower_bound(psn); next != data_.end() && next->first < next_request; ++next) {
            if (next->first != psn && next->second->opcode().starts_message()) break;
            last = next->first;
            closing = next->second;
            if (next->second->opcode().ends_message()) break;
        }
        const std::uint32_t tail = closing != nullptr && closing->opcode().ends_message()
                                       ? static_cast<std::uint32_t>(closing->body().payload().size())
                                       : 2 * mtu_;
        const std::uint32_t length = static_cast<std::uint32_t>(last - psn) * mtu_ + tail;
        add_request(psn, Operation::read, Position::only, 0, length);
        return psn + packets_in(length, conversation_.mtu);
    }

    QpTrace& conversation_;
    bool of_ours_;
    std::uint32_t mtu_;
    std::size_t& allowance_;
    std::map<RelativePsn, const QpPacket*> requests_;  ///< the first copy of each
    std::map<RelativePsn, const QpPacket*> responses_;
    std::map<RelativePsn, const QpPacket*> data_;  ///< the responses other than ACKs and NAKs
    std::set<RelativePsn> resent_;
    std::set<RelativePsn> asked_for_;
    std::multimap<RelativePsn, QpPacket> made_;
    bool is_stuck_ = false;
};

/// Before every copy of their successor, since a retry would have sent them again too.
void insert(QpTrace& conversation, const std::multimap<RelativePsn, QpPacket>& made, std::size_t& allowance,
            Remarks& remarks) {
    if (made.empty()) return;
    const QpPacket& any = made.begin()->second;
    remarks.add(filled_in, any.frame(), made.size());
    std::vector<QpPacket> turns;
    std::size_t inserted = 0;
    for (const QpPacket& turn : conversation.turns) {
        const auto [first, last] = made.equal_range(turn.psn);
        for (auto entry = first; entry != last && turn.is(any.role, any.is_ours); ++entry) {
            if (++inserted > made.size()) spend(allowance, sizeof(Step), turn);
            turns.push_back(entry->second);
        }
        turns.push_back(turn);
    }
    conversation.turns = std::move(turns);
}

bool skips_a_psn(const QpTrace& conversation, bool of_ours) {
    RelativePsn next = 0;
    for (const QpPacket& turn : conversation.turns) {
        if (!turn.is(Role::request, of_ours)) continue;
        if (turn.psn > next) return true;
        next = std::max(next, conversation.end_of(turn));
    }
    return false;
}

bool peer_fetches(const QpTrace& conversation) {
    return std::ranges::any_of(conversation.turns, [](const QpPacket& turn) {
        return turn.is(Role::request, peers) && response_to(turn.opcode().operation) != Operation::acknowledge;
    });
}

}  // namespace

void fill_gaps(QpTrace& conversation, const Trace& trace, std::size_t& allowance, Remarks& remarks) {
    if (conversation.channel.service == Service::ud) return;
    for (const bool of_ours : {ours, peers}) {
        if (skips_a_psn(conversation, of_ours))
            insert(conversation, Filler{conversation, of_ours, allowance}.make_requests(trace.loses_packets), allowance,
                   remarks);
    }
    if (peer_fetches(conversation))
        insert(conversation, Filler{conversation, peers, allowance}.make_responses(), allowance, remarks);
}

}  // namespace rdmascope::replay
