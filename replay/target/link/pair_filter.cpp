#include "replay/target/link/pair_filter.hpp"

namespace rdmascope::replay {

bool PairFilter::is_ours(const Gid& address, const Mac& mac) const {
    return address == ours_.address || (address.is_link_local() && mac == ours_.mac);
}

bool PairFilter::is_peers(const Gid& address, const Mac& mac) const {
    return address == peer_ || (address.is_link_local() && mac == peer_mac_);
}

PairFilter::Verdict PairFilter::on_incoming(Bytes frame) {
    const auto message = read_neighbour_message(frame);
    if (!message) return ip_addresses_in(frame) == std::pair{peer_, ours_.address} ? Verdict::pass : Verdict::drop;
    if (!is_ours(message->target, message->target_mac)) return Verdict::drop;
    if (message->sender == peer_) peer_mac_ = message->sender_mac;
    if (is_peers(message->sender, message->sender_mac)) return Verdict::pass;
    return message->is_request && message->sender.is_link_local() ? Verdict::ask_first : Verdict::drop;
}

bool PairFilter::may_go_out(Bytes frame) const {
    const auto message = read_neighbour_message(frame);
    if (!message) return ip_addresses_in(frame) == std::pair{ours_.address, peer_};
    return is_ours(message->sender, message->sender_mac) && is_peers(message->target, message->target_mac);
}

}  // namespace rdmascope::replay
