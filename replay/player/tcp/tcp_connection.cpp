#include "replay/player/tcp/tcp_connection.hpp"

#include <utility>

namespace rdmascope::replay {
namespace {

/// It fits the smallest link that a replay uses, which is that for path MTU 256.
constexpr std::size_t max_segment_payload = 400;

}  // namespace

void TcpConnection::accept(const TcpSegment& syn) {
    ends_ = {syn.destination, syn.source};
    peer_start_ = syn.sequence + 1;
}

std::uint32_t TcpConnection::expected_sequence() const {
    return peer_start_.value() + static_cast<std::uint32_t>(received_size_) + (has_peer_finished_ ? 1 : 0);
}

void TcpConnection::on_segment(Time now, const TcpSegment& segment) {
    if (was_reset_) return;
    if (!peer_start_) {
        if (segment.ack != first_sequence_ + 1) return;
        was_refused_ = segment.reset;
        if (segment.reset || !segment.syn) return;
        peer_start_ = segment.sequence + 1;
    }
    if (segment.reset) {
        was_reset_ = true;
        retransmit_at_.reset();
        return;
    }
    peer_window_ = segment.window;
    if (segment.ack) on_ack(now, *segment.ack);
    if (segment.syn) {
        owes_ack_ = true;
        next_ = acknowledged_;  // the peer may have missed our SYN
    } else {
        on_payload(segment);
    }
}

void TcpConnection::on_ack(Time now, std::uint32_t ack) {
    const std::size_t position = ack - first_sequence_;
    if (position <= acknowledged_ || position > never_sent_) return;
    acknowledged_ = position;
    next_ = std::max(next_, position);
    retransmit_at_ = position < never_sent_ ? std::optional{now + timeout_} : std::nullopt;
}

/// A segment after a gap is dropped. The duplicate ACK for it makes the peer retransmit.
void TcpConnection::on_payload(const TcpSegment& segment) {
    const std::size_t known = expected_sequence() - segment.sequence;
    owes_ack_ = owes_ack_ || !segment.payload.empty() || segment.finish || known != 0;
    if (has_peer_finished_ || known > segment.payload.size()) return;
    const Bytes fresh = clip(segment.payload, known);
    append(kept_, clip(fresh, 0, max_kept_ - kept_.size()));
    received_size_ += fresh.size();
    has_peer_finished_ = segment.finish;
}

std::optional<TcpSegment> TcpConnection::poll_transmit(Time now) {
    if (!ends_ || was_reset_) return std::nullopt;
    if (retransmit_at_ && *retransmit_at_ <= now) {
        next_ = acknowledged_;
        retransmit_at_.reset();
    }
    TcpSegment segment{.source = ends_->first,
                       .destination = ends_->second,
                       .sequence = first_sequence_ + static_cast<std::uint32_t>(next_),
                       .ack = peer_start_ ? std::optional{expected_sequence()} : std::nullopt,
                       .syn = next_ == 0,
                       .window = UINT16_MAX};
    if (is_established() && next_ <= released_ + 1) {
        // One byte probes a closed window.
        const std::size_t window_end = acknowledged_ + std::max<std::size_t>(peer_window_, 1);
        const std::size_t end = std::min({released_ + 1, window_end, next_ + max_segment_payload});
        segment.payload = clip(stream_, next_ - 1, end - std::min(end, next_));
        segment.finish = is_closing_ && next_ + segment.payload.size() == released_ + 1;
    }
    const std::size_t length = segment.payload.size() + (segment.syn || segment.finish ? 1 : 0);
    if (!std::exchange(owes_ack_, false) && length == 0) return std::nullopt;
    next_ += length;
    never_sent_ = std::max(never_sent_, next_);
    if (length > 0 && !retransmit_at_) retransmit_at_ = now + timeout_;
    return segment;
}

}  // namespace rdmascope::replay
