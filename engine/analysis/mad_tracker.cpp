#include "engine/analysis/mad_tracker.hpp"

#include <utility>

namespace rdmascope {

FrameNumber MadTracker::follow(const Observed& on) {
    const Packet& packet = on.packet;
    const auto header = View<MadHeader>::at(packet.payload());
    if (!header || (*header)[MadHeader::method] == MadMethod::send) return 0;  // a Send expects no response
    const MadClass kind = (*header)[MadHeader::management_class];

    const auto rmpp = may_use_rmpp(kind) ? View<Rmpp>::at(packet.payload()) : std::nullopt;
    const bool is_segmented = rmpp && (*rmpp)[Rmpp::active];
    if (is_segmented && (*rmpp)[Rmpp::type] != RmppType::data) return 0;

    const bool is_response = has_response_form(*header);
    const Address& initiator = is_response ? packet.destination : packet.source;
    // Directed-route packets have no addresses to go by.
    const Key key{(*header)[MadHeader::tid], kind, kind == MadClass::subnet_by_route ? Address{} : initiator};
    auto [entry, is_new] = by_key_.try_emplace(key, transactions_.size());
    if (is_new || (!is_response && transactions_[entry->second].complete)) {
        entry->second = transactions_.size();
        transactions_.push_back({.management_class = kind,
                                 .tid = (*header)[MadHeader::tid],
                                 .initiator = initiator,
                                 .first_frame = on.frame});
    }

    Transaction& transaction = transactions_[entry->second];
    if (!is_response) {
        transaction.request = on.frame;
        return 0;
    }
    transaction.complete |= !is_segmented || (*rmpp)[Rmpp::last];
    const FrameNumber request = std::exchange(transaction.request, 0);
    if (request != 0) sink_.answered(request, on.frame);
    return request;
}

}  // namespace rdmascope
