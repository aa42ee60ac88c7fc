#include "engine/wire/editing/blank_sealer.hpp"

#include "engine/wire/editing/seal.hpp"

namespace rdmascope {
namespace {

constexpr std::uint16_t made_up_checksum = 0xBAD0;

/// For a checksum that was wrong. Zero says that nobody filled it in, and stays.
std::uint16_t other_than(std::uint16_t right, std::uint64_t old) {
    const std::uint16_t wrong = right != made_up_checksum ? made_up_checksum : made_up_checksum + 1;
    return old == 0 && right != 0 ? 0 : wrong;
}

/// For a datagram that the frame holds whole.
std::uint16_t udp_checksum_of(Bytes frame, const Packet& packet) {
    const ByteRange source = packet.framing == Framing::roce_v2_ipv4 ? Ipv4::source.within(packet.network_at)
                                                                     : Ipv6::source.within(packet.network_at);
    const Bytes datagram = clip(frame, packet.udp_at(), packet.end - packet.udp_at());
    ByteVector covered = to_vector(clip(frame, source.offset, 2 * source.size));
    append(covered, std::array<Byte, 2>{0, raw(IpProtocol::udp)});
    append(covered, clip(datagram, Udp::length.offset, Udp::length.size()));
    const std::size_t checksum_at = covered.size() + Udp::checksum.offset;
    append(covered, datagram);
    covered.push_back(0);  // completes an odd length
    const std::uint16_t checksum = internet_checksum_of(covered, checksum_at);
    return checksum != 0 ? checksum : 0xFFFF;
}

void seal_ipv4_header(MutableBytes frame, const Packet& before, bool repairs) {
    const std::uint16_t right = ipv4_checksum_of(clip(frame, before.network_at, before.udp_at() - before.network_at));
    const std::uint64_t old = Ipv4::checksum.load(before.frame.subspan(before.network_at));
    Editor<Ipv4>{frame, before.network_at}.set(
        Ipv4::checksum, repairs || before.faults.ipv4_checksum == 0 ? right : other_than(right, old));
}

void seal_vcrc(MutableBytes frame, const Packet& before, bool repairs) {
    const Bytes old = clip(before.frame, before.end, vcrc_size);
    if (old.size() < vcrc_size || load_le(old) == 0) return;
    const std::uint16_t right = vcrc_of(clip(frame, before.lrh_at(), before.end - before.lrh_at()));
    store_le(frame.subspan(before.end, vcrc_size),
             repairs || before.faults.vcrc == 0 ? right : other_than(right, load_le(old)));
}

void seal_fcs(MutableBytes frame, const Packet& before) {
    if (!ends_with_right_fcs(before)) return;
    const std::size_t covered = before.frame.size() - fcs_size;
    store_le(frame.subspan(covered, fcs_size), crc32_of(frame.first(covered)));
}

}  // namespace

void BlankSealer::seal(MutableBytes frame, const Packet& before, bool repairs) {
    if (before.framing == Framing::roce_v2_ipv4) seal_ipv4_header(frame, before, repairs);
    // A NIC's offload leaves the sum of the two addresses here.
    const std::uint64_t old_udp = before.is_roce_v2() ? Udp::checksum.load(before.frame.subspan(before.udp_at())) : 0;
    if (old_udp != 0) Editor<Udp>{frame, before.udp_at()}.set(Udp::checksum, made_up_checksum);
    if (before.icrc == IcrcStatus::unchecked) return;

    const bool stays_wrong = before.icrc == IcrcStatus::bad && !repairs;
    const IcrcDiagnosis diagnosis = stays_wrong ? diagnose_icrc(before) : IcrcDiagnosis{};
    store_le(frame.subspan(before.icrc_at(), icrc_size),
             stays_wrong ? wrong_icrc(frame, before, diagnosis) : icrc_of(frame, before, before.icrc_at()));
    // An ICRC that was computed over unmasked fields may depend on the UDP checksum as it stands.
    if (old_udp != 0 && diagnosis.mistakes.unmasked == 0 && old_udp == udp_checksum_of(before.frame, before))
        Editor<Udp>{frame, before.udp_at()}.set(Udp::checksum, udp_checksum_of(frame, before));
    if (before.is_infiniband()) {
        seal_vcrc(frame, before, repairs);
    } else {
        seal_fcs(frame, before);
    }
}

std::uint32_t BlankSealer::wrong_icrc(Bytes frame, const Packet& before, const IcrcDiagnosis& diagnosis) {
    const std::uint32_t right = icrc_of(frame, before, before.icrc_at());
    Packet after = before;
    after.frame = frame;
    switch (diagnosis.cause) {
        case IcrcCause::zero: return 0;
        case IcrcCause::miscalculated: return miscalculated_icrc(after, diagnosis.mistakes);
        // These errors depend only on which bits of a packet changed, and not on what it held.
        case IcrcCause::flipped_bit:
        case IcrcCause::rewritten_field: return right ^ before.faults.icrc;
        case IcrcCause::before_pad:
        case IcrcCause::unknown: break;
    }
    constexpr std::uint32_t scatter = 0x9E3779B9;
    const auto next = static_cast<std::uint32_t>(made_up_errors_.size() + 1) * scatter;
    return right ^ made_up_errors_.try_emplace(before.faults.icrc, next).first->second;
}

}  // namespace rdmascope
