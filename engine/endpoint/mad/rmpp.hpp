// The two ends of one RMPP transfer. A whole MAD is its headers once, through the class header, and then all its data.
#pragma once

#include "engine/wire/mad.hpp"

namespace rdmascope {

/// How many segments a receiver lets in ahead of its ACKs.
inline constexpr std::uint32_t rmpp_window = 64;

/// A receiver stops a transfer that grows beyond this.
inline constexpr std::size_t max_rmpp_size = std::size_t{16} << 20;

/// An ACK, STOP or ABORT for the transfer that `mad` is part of.
Mad build_rmpp_control(const Mad& mad, RmppType type, RmppStatus status = {});

class RmppSender {
public:
    explicit RmppSender(ByteVector whole);

    /// The next segment that the window allows.
    std::optional<Mad> poll();

    /// Returns the status to abort with, if the ACK makes no sense.
    std::optional<RmppStatus> on_ack(View<Rmpp> ack);

    /// Goes back to the first segment that is not acknowledged.
    void rewind() { next_ = acknowledged_ + 1; }

    std::uint32_t acknowledged() const { return acknowledged_; }
    bool is_done() const { return acknowledged_ == segments_; }

private:
    ByteVector whole_;
    std::size_t data_at_;
    std::uint32_t segments_;
    std::uint32_t next_ = 1;
    std::uint32_t acknowledged_ = 0;
    std::uint32_t window_end_ = 1;
};

class RmppReceiver {
public:
    /// Returns the ACK that is due, or the STOP or ABORT that ends the transfer.
    std::optional<Mad> on_segment(const Mad& segment);

    bool is_done() const { return is_done_; }
    bool has_failed() const { return has_failed_; }
    const ByteVector& whole() const { return whole_; }

    /// Frees the data. Repeated segments are still acknowledged.
    ByteVector take() { return std::move(whole_); }

private:
    Mad acknowledge(const Mad& segment) const;
    Mad fail(const Mad& segment, RmppType type, RmppStatus status);

    ByteVector whole_;
    std::uint32_t announced_ = 0;  ///< the first segment's payload length; 0 leaves it open
    std::uint32_t received_ = 0;
    std::uint32_t window_end_ = 1;
    bool is_done_ = false;
    bool has_failed_ = false;
};

}  // namespace rdmascope
