// Makes the built-in endpoint, which takes packets only in order, behave like an adapter that takes them in any order.
// It sits between one QP and the wire.
#pragma once

#include <functional>
#include <map>
#include <set>

#include "engine/wire/packet.hpp"

namespace rdmascope::test {

enum class Delivery : std::uint8_t {
    in_order,          ///< go-back-N, as the endpoint does by itself
    any_order,         ///< packets are placed out of order, and no NAK is sent
    selective_repeat,  ///< a gap draws a NAK, later packets are kept, and only the missing one is retransmitted
};

class AnyOrderNic {
public:
    using Deliver = std::function<void(const ByteVector&)>;

    explicit AnyOrderNic(Delivery delivery) : delivery_{delivery} {}

    /// The peer's requests start here.
    void expect(Psn first) { first_request_ = first_request_.value_or(first); }

    /// Says whether a request of our QP goes to the wire. `psns` is how many it takes.
    bool transmits(const Packet& request, std::uint32_t psns, bool is_retransmission) {
        if (is_retransmission) return !asked_for_ || request.psn == *asked_for_;
        asked_for_.reset();
        first_sent_ = first_sent_.value_or(request.psn);
        for (std::uint32_t index = 0; index < psns && response_to(request.opcode.operation) != Operation::acknowledge;
             ++index)
            due_responses_.insert(request.psn + index - *first_sent_);
        return true;
    }

    /// After a timeout even a selective requester goes back N.
    void on_timeout() { asked_for_.reset(); }

    void receive(const ByteVector& frame, PathMtu path_mtu, const Deliver& deliver) {
        const Packet packet = decode(LinkType::ethernet, frame).value();
        if (delivery_ != Delivery::in_order && !packet.opcode.is_response()) {
            receive_request(frame, packet.psn - first_request_.value(), path_mtu, deliver);
        } else if (delivery_ == Delivery::any_order) {
            receive_response(frame, packet.psn - first_sent_.value(), deliver);
        } else {
            if (delivery_ == Delivery::selective_repeat && answer_of(packet.syndrome()) == Answer::sequence_nak)
                asked_for_ = packet.psn;
            deliver(frame);
        }
    }

private:
    void receive_request(const ByteVector& frame, std::int32_t psn, PathMtu path_mtu, const Deliver& deliver) {
        if (psn < next_request_) return deliver(frame);
        requests_.emplace(psn, frame);
        while (!requests_.empty() && requests_.begin()->first <= next_request_) {
            const auto node = requests_.extract(requests_.begin());
            const Packet packet = decode(LinkType::ethernet, node.mapped()).value();
            const bool is_read = packet.opcode.operation == Operation::read;
            const auto psns =
                static_cast<std::int32_t>(is_read ? packets_in(packet.get(Reth::length).value(), path_mtu) : 1);
            next_request_ = std::max(next_request_, node.key() + psns);
            deliver(node.mapped());
        }
        // The endpoint drops this packet, and sends one NAK for the gap before it.
        if (delivery_ == Delivery::selective_repeat && !requests_.empty()) deliver(requests_.begin()->second);
    }

    void receive_response(const ByteVector& frame, std::int32_t psn, const Deliver& deliver) {
        const bool has_data = decode(LinkType::ethernet, frame).value().opcode.operation != Operation::acknowledge;
        responses_.emplace(std::pair{psn, !has_data}, frame);
        while (!responses_.empty()) {
            const auto [next, is_ack] = responses_.begin()->first;
            if (!is_ack) {
                if (!due_responses_.empty() && next > *due_responses_.begin()) return;
                due_responses_.erase(next);
            } else if (!due_responses_.empty() && next >= *due_responses_.begin()) {
                return;
            }
            deliver(responses_.extract(responses_.begin()).mapped());
        }
    }

    Delivery delivery_;
    std::optional<Psn> first_request_;
    std::optional<Psn> first_sent_;
    std::optional<Psn> asked_for_;
    std::int32_t next_request_ = 0;
    std::map<std::int32_t, ByteVector> requests_;
    std::set<std::int32_t> due_responses_;
    std::multimap<std::pair<std::int32_t, bool>, ByteVector> responses_;
};

}  // namespace rdmascope::test
