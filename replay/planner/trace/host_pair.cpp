#include "replay/planner/trace/host_pair.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/errors.hpp"

namespace rdmascope::replay {
namespace {

constexpr std::size_t max_suggested_pairs = 8;

}  // namespace

void HostPair::choose(const Packet& packet) {
    if (!ours_ && !peer_) ours_ = packet.source;
    const auto other_than = [&](const Address& known) -> std::optional<Address> {
        if (known == packet.source) return packet.destination;
        return known == packet.destination ? std::optional{packet.source} : std::nullopt;
    };
    if (ours_ && !peer_) peer_ = other_than(*ours_);
    if (peer_ && !ours_) ours_ = other_than(*peer_);
}

HostPair::Sender HostPair::sender_of(const Packet& packet) {
    if (!has_packets_) choose(packet);
    const bool is_ours = packet.source == ours_ && packet.destination == peer_;
    if (is_ours || (packet.source == peer_ && packet.destination == ours_)) {
        has_packets_ = true;
        return is_ours ? Sender::we : Sender::peer;
    }
    ++other_packets_;
    if (other_pairs_.size() < max_suggested_pairs) other_pairs_.insert(std::minmax(packet.source, packet.destination));
    return Sender::other;
}

std::pair<Address, Address> HostPair::addresses() const {
    if (has_packets_) return {ours_.value(), peer_.value()};
    if (other_pairs_.empty()) throw InputError{"the capture has no RDMA packets"};
    std::vector<std::string> pairs;
    pairs.reserve(other_pairs_.size());
    for (const auto& [one, other] : other_pairs_) pairs.push_back(to_string(one) + " and " + to_string(other));
    const std::string asked = ours_ && peer_ ? fmt::format("between {} and {}", to_string(*ours_), to_string(*peer_))
                                             : "from or to " + to_string((ours_ ? ours_ : peer_).value());
    throw InputError{
        fmt::format("the capture has no RDMA packets {}. It has some between {}", asked, fmt::join(pairs, "; "))};
}

}  // namespace rdmascope::replay
