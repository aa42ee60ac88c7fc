// Plays the side channels of a plan, and passes the values that the peer tells on them to the translation.
#pragma once

#include "replay/player/matching/translation.hpp"
#include "replay/player/tcp/tcp_connection.hpp"
#include "replay/verbs/result.hpp"

namespace rdmascope::replay {

class SidePlayer {
public:
    /// `tcp_hosts` may have other addresses than `rdma_hosts`, if the side channel has another IP version.
    SidePlayer(const Plan& plan, const Hosts& rdma_hosts, const Hosts& tcp_hosts, Round round,
               Duration retransmit_timeout);

    /// The segment must be from the peer to us, between either pair of addresses.
    /// Returns a divergence if the peer's bytes cannot be what the recorded peer's bytes were.
    std::optional<Divergence> on_segment(Time now, const TcpSegment& segment, Translation& translation);
    std::optional<ByteVector> poll_transmit(Time now);
    std::optional<Time> next_deadline() const;

    /// Does our part of the step, and returns whether the peer has done its part. It may be called again.
    bool perform(const TcpStep& step);

    /// For a step that is not done.
    bool has_peer_closed(const TcpStep& step) const { return at(step).tcp.has_peer_closed(); }
    bool was_refused(const TcpStep& step) const { return at(step).tcp.was_refused(); }
    Divergence describe_failure(FrameNumber frame, const TcpStep& step) const;

    /// Whether any connection has been established.
    bool is_in_use() const;

    /// Sends nothing more, and accepts no connection.
    void stop() { is_stopped_ = true; }

    /// A port of ours that the peer has tried to connect to, and that the plan does not have.
    std::optional<std::uint16_t> unknown_port() const { return unknown_port_; }

private:
    struct Connection {
        const SideChannel* planned;
        TcpConnection tcp;
        std::span<const std::pair<FrameNumber, PeerValue>> unlearned;
    };

    const Connection& at(const TcpStep& step) const { return connections_.at(step.side_channel); }
    const Host& client_at(const Gid& address) const;
    void on_syn(const TcpSegment& syn);
    static std::optional<Divergence> learn_values(Connection& connection, Translation& translation);

    Hosts hosts_;
    std::uint32_t salt_;
    std::vector<Connection> connections_;
    std::optional<TcpSegment> refusal_;
    std::optional<std::uint16_t> unknown_port_;
    bool is_stopped_ = false;
};

}  // namespace rdmascope::replay
