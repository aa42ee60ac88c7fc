#include "replay/planner/peer/peer_mads.hpp"

#include "engine/endpoint/mad/rmpp.hpp"

namespace rdmascope::replay {
namespace {

/// The peer's MAD, reassembled from its RMPP segments. Empty if the peer sent none.
ByteVector peers_mad(const QpTrace& transaction, Remarks& remarks) {
    ByteVector whole;
    std::set<std::uint32_t> segments;
    std::size_t segment_size = 0;
    for (const QpPacket& packet : transaction.packets) {
        const Bytes mad = packet.body.payload();
        const auto rmpp = active_rmpp_in(mad);
        if (packet.is_ours || (rmpp && (*rmpp)[Rmpp::type] != RmppType::data)) continue;
        if (!rmpp) return to_vector(mad);

        const std::size_t class_header = rmpp_class_header_size(header_of(mad)[MadHeader::management_class]);
        const std::size_t data_at = Rmpp::size + class_header;
        const std::uint32_t number = (*rmpp)[Rmpp::segment];
        if (whole.empty()) {
            const std::size_t length = (*rmpp)[Rmpp::length_or_window];
            const std::size_t headers = (length + rmpp_payload_size - 1) / rmpp_payload_size * class_header;
            if (number != 1 || length == 0 || length < headers || length > max_rmpp_size)
                refuse(packet.frame, "the capture does not show how long this RMPP transfer is");
            whole = to_vector(mad.first(data_at));
            whole.resize(data_at + length - headers);
            segment_size = mad_size - data_at;
        }
        const std::size_t at = data_at + (std::size_t{number} - 1) * segment_size;
        if (number == 0 || at >= whole.size()) continue;
        std::ranges::copy(clip(mad, data_at, whole.size() - at), MutableBytes{whole}.subspan(at).begin());
        segments.insert(number);
    }
    if (!segments.empty() && whole.size() > mad_size + (segments.size() - 1) * segment_size)
        remarks.add("filled with zeros: RMPP segments that the capture missed", transaction.packets.front().frame);
    return whole;
}

}  // namespace

Command mad_command_for(const QpTrace& transaction, Remarks& remarks) {
    const QpPacket& first = transaction.packets.front();
    if (!first.is_ours) return SendMad{transaction.id, peers_mad(transaction, remarks)};
    return AnswerMad{transaction.id, to_vector(first.body.payload()), peers_mad(transaction, remarks)};
}

}  // namespace rdmascope::replay
