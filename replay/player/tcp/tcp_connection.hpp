// As much of TCP as a side channel needs: a short stream, known in advance, to a host on the same link. It recovers
// from a loss by go-back-N after a fixed timeout, and has no options and no congestion control. It has no I/O.
#pragma once

#include "engine/base/time.hpp"
#include "engine/wire/tcp.hpp"

namespace rdmascope::replay {

class TcpConnection {
public:
    /// `stream` is all that we may send. Of the peer's bytes, the first `max_kept` are kept.
    TcpConnection(ByteVector stream, std::size_t max_kept, std::uint32_t first_sequence, Duration timeout)
        : stream_{std::move(stream)}, max_kept_{max_kept}, first_sequence_{first_sequence}, timeout_{timeout} {}

    /// A SYN that is refused is sent again, since the server may not have started yet.
    void connect(const TcpEnd& our_end, const TcpEnd& peer_end) { ends_ = {our_end, peer_end}; }
    void accept(const TcpSegment& syn);

    /// Sends the stream up to this byte.
    void send_until(std::size_t end) { released_ = end; }
    void close() { is_closing_ = true; }

    bool owns(const TcpSegment& segment) const { return ends_ == std::pair{segment.destination, segment.source}; }
    void on_segment(Time now, const TcpSegment& segment);

    /// Its payload lasts as long as the connection.
    std::optional<TcpSegment> poll_transmit(Time now);
    std::optional<Time> next_deadline() const { return retransmit_at_; }

    bool has_begun() const { return ends_.has_value(); }
    bool is_established() const { return acknowledged_ > 0; }
    bool was_refused() const { return was_refused_; }

    /// No more bytes will come.
    bool has_peer_closed() const { return has_peer_finished_ || was_reset_; }
    Bytes received() const { return kept_; }
    std::size_t received_size() const { return received_size_; }

private:
    std::uint32_t expected_sequence() const;
    void on_ack(Time now, std::uint32_t ack);
    void on_payload(const TcpSegment& segment);

    ByteVector stream_;
    std::size_t max_kept_;
    std::uint32_t first_sequence_;
    Duration timeout_;
    std::optional<std::pair<TcpEnd, TcpEnd>> ends_;  ///< ours and the peer's

    // A position counts our sequence numbers: 0 is the SYN, 1 is the first byte, and the FIN follows the last byte.
    std::size_t acknowledged_ = 0;
    std::size_t next_ = 0;
    std::size_t never_sent_ = 0;

    std::size_t released_ = 0;
    bool is_closing_ = false;
    std::uint16_t peer_window_ = 0;
    std::optional<Time> retransmit_at_;

    std::optional<std::uint32_t> peer_start_;  ///< the sequence number of its first byte
    ByteVector kept_;
    std::size_t received_size_ = 0;
    bool owes_ack_ = false;
    bool has_peer_finished_ = false;
    bool was_refused_ = false;
    bool was_reset_ = false;
};

}  // namespace rdmascope::replay
