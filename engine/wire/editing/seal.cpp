#include "engine/wire/editing/seal.hpp"

namespace rdmascope {
namespace {

/// It moves by what the edit has changed, which works for a cut frame too. Zero says that there is none.
void update_udp_checksum(MutableBytes frame, const Packet& before) {
    constexpr std::uint32_t ones = 0xFFFF;
    const ByteRange source = before.framing == Framing::roce_v2_ipv4 ? Ipv4::source.within(before.network_at)
                                                                     : Ipv6::source.within(before.network_at);
    const auto checksum_of = [&](Bytes bytes) {
        return std::uint32_t{internet_checksum_of(clip(bytes, source.offset, 2 * source.size))} +
               internet_checksum_of(clip(bytes, before.udp_at(), before.end - std::min(before.end, before.udp_at())));
    };
    const std::uint32_t old = peek(clip(frame, before.udp_at()), Udp::checksum).value_or(0);
    if (old == 0) return;
    const std::uint32_t updated = (old + checksum_of(frame) + 2 * ones - checksum_of(before.frame)) % ones;
    Editor<Udp>{frame, before.udp_at()}.set(Udp::checksum, static_cast<std::uint16_t>(updated != 0 ? updated : ones));
}

void update_trailer(MutableBytes frame, const Packet& before, std::uint16_t vcrc_error) {
    const Bytes trailer = clip(before.frame, before.end);
    if (before.is_infiniband() && trailer.size() >= vcrc_size && load_le(trailer.first(vcrc_size)) != 0) {
        store_le(frame.subspan(before.end, vcrc_size),
                 vcrc_of(clip(frame, before.lrh_at(), before.end - before.lrh_at())) ^ vcrc_error);
    } else if (ends_with_right_fcs(before)) {
        const std::size_t covered = before.frame.size() - fcs_size;
        store_le(frame.subspan(covered, fcs_size), crc32_of(frame.first(covered)));
    }
}

}  // namespace

bool ends_with_right_fcs(const Packet& packet) {
    if (packet.ethernet_at != 0U || packet.frame.size() < packet.end + fcs_size) return false;
    return load_le(packet.frame.last(fcs_size)) == crc32_of(packet.frame.first(packet.frame.size() - fcs_size));
}

void reseal(MutableBytes frame, const Packet& before, bool repairs) {
    const auto is_untouched = [&](ByteRange place) {
        return std::ranges::equal(clip(frame, place.offset, place.size), clip(before.frame, place.offset, place.size));
    };
    if (!repairs && is_untouched({0, before.frame.size()})) return;
    const EnvelopeFaults kept = repairs ? EnvelopeFaults{} : before.faults;

    if (before.framing == Framing::roce_v2_ipv4 && is_untouched(Ipv4::checksum.within(before.network_at))) {
        const Bytes header = clip(frame, before.network_at, before.udp_at() - before.network_at);
        Editor<Ipv4>{frame, before.network_at}.set(Ipv4::checksum, ipv4_checksum_of(header) ^ kept.ipv4_checksum);
    }
    const bool has_icrc = before.icrc != IcrcStatus::unchecked;
    if (has_icrc)
        store_le(frame.subspan(before.icrc_at(), icrc_size), icrc_of(frame, before, before.icrc_at()) ^ kept.icrc);
    if (before.is_roce_v2() && is_untouched(Udp::checksum.within(before.udp_at()))) update_udp_checksum(frame, before);
    if (has_icrc) update_trailer(frame, before, kept.vcrc);
}

}  // namespace rdmascope
