// What is kept of each packet of a capture, to find it again in another.
#pragma once

#include <deque>
#include <map>

#include "engine/analysis/analyser.hpp"
#include "engine/index/packet_index.hpp"

namespace rdmascope {

/// From one host to another.
using HostRoute = std::pair<Address, Address>;

struct PacketDigest : Moment {
    const PacketRecord* record = nullptr;  ///< what the analysis says of it
    std::uint32_t route = 0;               ///< among its capture's
    std::uint32_t headers = 0;             ///< a hash of its extension headers
    std::uint32_t payload = 0;             ///< a hash, unless it is cut
    std::uint32_t length = 0;              ///< of its transport bytes
    Qpn dest_qp{};
    Psn psn;
    std::uint16_t source_port = 0;
    std::uint16_t ip_identification = 0;
    Opcode opcode{};
    std::uint8_t traffic_class = 0;
    std::uint8_t hop_limit = 0;
    std::optional<std::uint8_t> priority;
    bool is_cut = false;

    bool is_copy() const { return record->kind == PacketRecord::Kind::mirror_copy; }
};

/// Listens to the analyser of one capture.
class ComparedCapture final : public IndexBuilder {
public:
    void packet(const PacketEvent& event) override;

    /// For when the analyser has finished.
    void finish(const Analyser& analyser);

    const std::deque<PacketDigest>& all() const { return all_; }
    const HostRoute& route_of(const PacketDigest& digest) const { return routes_[digest.route]; }

    /// Whether the capture also holds the other direction of the packet's connection, or CM has named it.
    bool is_paired(const PacketDigest& digest) const {
        return digest.record->flow_id() && is_paired_[digest.record->flow];
    }

    /// The times of the capture's first and last frame, of any kind.
    Time start{};
    Time end{};

private:
    PacketIndex finished_;
    std::vector<bool> is_paired_;  ///< by flow
    std::deque<PacketDigest> all_;
    std::vector<HostRoute> routes_;
    std::map<HostRoute, std::uint32_t> route_indexes_;
};

}  // namespace rdmascope
