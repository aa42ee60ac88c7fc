// What is kept of each packet of a capture, to find it again in another.
#pragma once

#include <deque>
#include <map>

#include "engine/analysis/sink.hpp"

namespace rdmascope {

/// From one host to another.
using HostRoute = std::pair<Address, Address>;

struct Sighting : Moment {
    std::uint32_t route = 0;    ///< among its capture's
    std::uint32_t headers = 0;  ///< a hash of its extension headers
    std::uint32_t payload = 0;  ///< a hash, unless it is cut
    std::uint32_t length = 0;   ///< of its transport bytes
    std::optional<FlowId> flow;
    Qpn dest_qp{};
    Psn psn;
    std::uint16_t source_port = 0;
    std::uint16_t ip_identification = 0;
    Opcode opcode{};
    std::uint8_t traffic_class = 0;
    std::uint8_t hop_limit = 0;
    std::optional<std::uint8_t> priority;
    bool is_marked : 1 = false;
    bool is_cut : 1 = false;
    bool is_damaged : 1 = false;
    bool is_copy : 1 = false;
    bool is_resend : 1 = false;
    bool is_mad : 1 = false;
    bool is_answer : 1 = false;  ///< of a MAD
    bool was_answered : 1 = false;
};

/// Listens to the analyser of one capture.
class Sightings final : public Sink {
public:
    void packet(const PacketEvent& event) override;
    void joined(FlowId flow, ConnectionId connection) override;
    void answered(FrameNumber request, FrameNumber answer) override;
    void suspected(const Finding& finding) override;

    const std::deque<Sighting>& all() const { return all_; }
    const HostRoute& route_of(const Sighting& sighting) const { return routes_[sighting.route]; }

    /// The QP that sent it, if the capture holds packets to that.
    std::optional<Qpn> source_qp_of(const Sighting& sighting) const;

    /// The times of the capture's first and last frame, of any kind.
    Time start{};
    Time end{};

private:
    struct FlowFacts {
        std::optional<Qpn> dest_qp;
        std::optional<FlowId> peer;
    };

    FlowFacts& facts_of(FlowId flow);

    std::vector<FlowFacts> flows_;
    std::map<ConnectionId, FlowId> first_flows_;
    std::deque<Sighting> all_;
    std::vector<HostRoute> routes_;
    std::map<HostRoute, std::uint32_t> route_indexes_;
    FrameNumber latest_damaged_ = 0;
    FrameNumber answered_early_ = 0;
    FrameNumber latest_answer_ = 0;
};

}  // namespace rdmascope
