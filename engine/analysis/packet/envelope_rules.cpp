#include "engine/analysis/packet/envelope_rules.hpp"

#include "engine/analysis/events/wording.hpp"
#include "engine/wire/cm.hpp"

namespace rdmascope::rules {

constexpr Rule icrc_mismatch{
    .id = "icrc-mismatch",
    .severity = Severity::error,
    .title = "Wrong ICRC",
    .explanation =
        "The invariant CRC (ICRC) covers a packet from its network header to its last pad byte. Fields that a switch "
        "may change count as all ones. Where possible, the finding names the cause: one flipped bit, a rewritten UDP "
        "source port or IP identification, or a mistake in the sender's calculation. An ICRC is shown as its four "
        "bytes in wire order. A mistake in the calculation is always an error. Otherwise the finding is only a note if "
        "the receiver accepted the packet, because then only the captured copy is damaged. It is also a note if a "
        "field was rewritten and nothing shows a drop.",
    .consequence = dropped_silently,
    .describe =
        [](const Finding& f) {
            return fill("The ICRC is {seen:#010x}; expected {expected:#010x}. ", f) + describe(f.icrc.value());
        },
    .follows_evidence = true};

constexpr Rule vcrc_mismatch{
    .id = "vcrc-mismatch",
    .severity = Severity::error,
    .title = "Wrong VCRC",
    .explanation =
        "On native InfiniBand, the variant CRC (VCRC) covers the whole packet on one link. A VCRC that is absent or "
        "zero counts as not captured. The finding is only a note if the receiver accepted the packet.",
    .consequence = "The next port drops the packet and counts a receive error.",
    .describe = [](const Finding& f) { return fill("The VCRC is {seen:#06x}; expected {expected:#06x}.", f); },
    .follows_evidence = true};

constexpr Rule ipv4_checksum{
    .id = "ipv4-checksum",
    .severity = Severity::error,
    .title = "Wrong IPv4 header checksum",
    .explanation =
        "The ICRC does not cover the IPv4 checksum. So a router or the receiver's IP layer can drop a packet that has "
        "a valid ICRC. The finding is only a note if the receiver accepted the packet. It is also a note if the "
        "checksum is zero and nothing shows a drop, because checksum offload leaves a zero in a capture on the sender.",
    .consequence = dropped_silently,
    .describe =
        [](const Finding& f) { return fill("The IPv4 header checksum is {seen:#06x}; expected {expected:#06x}.", f); },
    .follows_evidence = true};

constexpr Rule length_mismatch{
    .id = "length-mismatch",
    .severity = Severity::error,
    .title = "Wrong length field",
    .explanation =
        "The IP, UDP, GRH and LRH lengths all include the ICRC. This rule reports two lengths that disagree, or a "
        "valid ICRC that shows that the packet ends at another place. A frame that is only shorter than its headers "
        "say was truncated by the capture: see frame-cut.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("The {subject} says {seen} bytes; the packet has {expected}.", f); },
    .yields_to_ack = true};

constexpr Rule ip_version{
    .id = "ip-version",
    .severity = Severity::error,
    .title = "Wrong IP or GRH version",
    .explanation =
        "The IP version must match the Ethertype: 4 for 0x0800, and 6 for 0x86dd. A GRH always has version 6.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("The network header has version {seen}; expected {expected}.", f); },
    .yields_to_ack = true};

constexpr Rule ip_options{.id = "ip-options",
                          .severity = Severity::error,
                          .title = "IP options or extension headers",
                          .explanation =
                              "RoCEv2 allows neither IPv4 options nor IPv6 extension headers: the IPv4 header length "
                              "must be 5 words, and UDP must follow the IPv6 header directly.",
                          .consequence = dropped_silently,
                          .describe =
                              [](const Finding& f) {
                                  return fill("The IP headers are {seen} bytes long; RoCEv2 needs exactly {expected}.",
                                              f);
                              },
                          .yields_to_ack = true};

constexpr Rule ip_fragment{
    .id = "ip-fragment",
    .severity = Severity::error,
    .title = "Fragmented or fragmentable packet",
    .explanation =
        "RoCEv2 packets must not be fragmented. Over IPv4, Don't Fragment must be 1 and More Fragments must be 0. "
        "Fragments mean that the path MTU of the QP is too large for a link on the path. Only the first fragment of a "
        "packet can be recognised as RoCE.",
    .consequence = "A conforming receiver drops the packet silently.",
    .describe = [](const Finding& f) { return fill("The {subject} flag is {seen}; expected {expected}.", f); },
    .yields_to_ack = true};

constexpr Rule udp_destination_port{
    .id = "udp-destination-port",
    .severity = Severity::error,
    .title = "UDP ports swapped",
    .explanation =
        "RoCEv2 uses UDP destination port 4791 in both directions: a response does not swap the ports. This rule "
        "reports a packet with a valid ICRC that has source port 4791 and another destination port.",
    .consequence = "The receiver does not recognise the packet as RoCE.",
    .describe = [](const Finding& f) { return fill("The UDP destination port is {seen}; expected {expected}.", f); },
    .yields_to_ack = true};

constexpr Rule udp_checksum{
    .id = "udp-checksum",
    .severity = Severity::note,
    .title = "The UDP checksum is not zero",
    .explanation =
        "RoCEv2 relies on the ICRC, and the UDP checksum should be zero. Several stacks set the checksum anyway.",
    .consequence = "NICs ignore the checksum. A software receiver drops the packet only if the checksum is wrong.",
    .describe = [](const Finding& f) { return fill("The UDP checksum is {seen:#06x}; expected 0.", f); },
    .once_per_capture = true};

constexpr Rule grh_next_header{
    .id = "grh-next-header",
    .severity = Severity::error,
    .title = "Wrong next header in the GRH",
    .explanation =
        "In RoCEv1 and InfiniBand transport packets, the GRH's next header must be 0x1b, which means that a BTH "
        "follows.",
    .consequence = dropped_silently,
    .describe =
        [](const Finding& f) { return fill("The GRH's next header is {seen:#04x}; expected {expected:#04x}.", f); },
    .yields_to_ack = true};

constexpr Rule link_version{
    .id = "link-version",
    .severity = Severity::error,
    .title = "Unknown link version",
    .explanation = "The link version in InfiniBand's local route header (LRH) must be 0.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("The LRH has link version {seen}; expected 0.", f); },
    .yields_to_ack = true};

constexpr Rule frame_cut{
    .id = "frame-cut",
    .severity = Severity::note,
    .title = "The capture truncated frames",
    .explanation =
        "A frame is shorter than its headers say, because of the capture's snap length or a mirror port that "
        "truncates. The capture file does not always mark such frames. Their headers and lengths are still checked.",
    .consequence = "The receiver is not affected, but the ICRC of a truncated frame cannot be checked.",
    .describe = [](const Finding& f) { return fill("The capture holds {seen} of this frame's {expected} bytes.", f); },
    .once_per_capture = true};

namespace {

class EnvelopeCheck {
public:
    EnvelopeCheck(const Observed& on, std::vector<Finding>& out)
        : on_{on}, packet_{on.packet}, faults_{on.packet.faults}, out_{out} {}

    void checksums() {
        if (faults_.icrc != 0) {
            const IcrcDiagnosis diagnosis = diagnose_icrc(packet_);
            const std::uint64_t seen = load_be(packet_.frame.subspan(packet_.icrc_at(), icrc_size));
            add(icrc_mismatch,
                {.place = diagnosis.place, .seen = seen, .expected = seen ^ in_wire_order(faults_.icrc)});
            out_.back().icrc = diagnosis;
        }
        if (faults_.vcrc != 0) {
            const std::uint64_t seen = load_be(packet_.frame.subspan(packet_.end, vcrc_size));
            add(vcrc_mismatch,
                {.place = {packet_.end, vcrc_size}, .seen = seen, .expected = seen ^ __builtin_bswap16(faults_.vcrc)});
        }
        if (faults_.ipv4_checksum != 0) {
            add_field(ipv4_checksum, Ipv4::checksum, packet_.network_at,
                      value_of(Ipv4::checksum, packet_.network_at) ^ faults_.ipv4_checksum);
        }
    }

    /// One finding, on the outermost field that is wrong.
    void lengths() {
        const auto wrong = [&](std::string_view name, const FieldInfo& field, std::size_t at, std::int32_t excess,
                               int unit = 1) {
            const std::int64_t claimed = value_of(field, at) * unit;
            add(length_mismatch,
                {.place = field.within(at), .seen = claimed, .expected = claimed - excess, .subject = name});
        };
        if (faults_.lrh_length != 0) {
            wrong("LRH packet length", Lrh::packet_words, packet_.lrh_at(), faults_.lrh_length, 4);
        } else if (faults_.network_length != 0 && is_ipv4()) {
            wrong("IPv4 total length", Ipv4::total_length, packet_.network_at, faults_.network_length);
        } else if (faults_.network_length != 0) {
            wrong(packet_.is_roce_v2() ? "IPv6 payload length" : "GRH payload length", Grh::payload_length,
                  packet_.network_at, faults_.network_length);
        } else if (faults_.udp_length != 0) {
            wrong("UDP length", Udp::length, packet_.udp_at(), faults_.udp_length);
        }
    }

    void network_headers() {
        const std::size_t at = packet_.network_at;
        if (faults_.ip_version || faults_.wrong_ethertype)
            add_field(ip_version, Ipv4::version, at, is_ipv4() != faults_.wrong_ethertype ? 4 : 6);
        if (faults_.ip_option_bytes != 0 || faults_.ipv4_header_words) {
            const std::size_t plain = is_ipv4() ? Ipv4::size : Ipv6::size;
            add(ip_options, {.place = is_ipv4() ? Ipv4::header_words.within(at) : Ipv6::next_header.within(at),
                             .seen = faults_.ipv4_header_words ? std::size_t{4} * *faults_.ipv4_header_words
                                                               : plain + faults_.ip_option_bytes,
                             .expected = plain});
        }
        const ByteRange flags = is_ipv4() ? Ipv4::dont_fragment.within(at) : Ipv6::next_header.within(at);
        if (faults_.more_fragments) {
            add(ip_fragment, {.place = flags, .seen = 1, .expected = 0, .subject = "More Fragments"});
        } else if (faults_.may_fragment) {
            add(ip_fragment, {.place = flags, .seen = 0, .expected = 1, .subject = "Don't Fragment"});
        }
        if (faults_.ports_swapped)
            add_field(udp_destination_port, Udp::destination_port, packet_.udp_at(), roce_v2_port);
        if (faults_.grh_next_header) add_field(grh_next_header, Grh::next_header, at, raw(IpProtocol::bth));
        if (faults_.link_version != 0) add_field(link_version, Lrh::link_version, packet_.lrh_at(), 0);
    }

private:
    bool is_ipv4() const { return packet_.framing == Framing::roce_v2_ipv4; }

    std::int64_t value_of(const FieldInfo& field, std::size_t at) const {
        return static_cast<std::int64_t>(field.load(packet_.frame.subspan(at)));
    }

    void add(const Rule& rule, const FindingDetails& details) { out_.push_back(make_finding(rule, on_, details)); }

    void add_field(const Rule& rule, const FieldInfo& field, std::size_t at, std::int64_t expected) {
        add(rule, {.place = field.within(at), .seen = value_of(field, at), .expected = expected});
    }

    const Observed& on_;
    const Packet& packet_;
    const EnvelopeFaults& faults_;
    std::vector<Finding>& out_;
};

}  // namespace

std::span<const Term> all_icrc_causes() {
    static constexpr auto causes = std::to_array<Term>({
        {"unknown", "The cause of the wrong ICRC is not known",
         "No single flipped bit, rewritten field or common mistake explains the ICRC."},
        {"zero", "The ICRC is zero", "The sender or the capture tool did not fill in the ICRC."},
        {"flipped-bit", "One bit is flipped",
         "The ICRC is valid if one bit of the packet is inverted. The finding names that bit."},
        {"rewritten-field", "A header field was rewritten",
         "The ICRC is valid with another UDP source port or IP identification, so that field changed after the sender "
         "had calculated the ICRC."},
        {"miscalculated", "The sender calculates the ICRC wrongly",
         "A known mistake gives this ICRC, such as a field that is not masked or bytes in the wrong order. The finding "
         "names the mistake."},
        {"before-pad", "The ICRC stands before the pad bytes",
         "The sender puts the ICRC directly after the payload, and the pad bytes last. So only payloads whose length "
         "is a multiple of 4 get through."},
    });
    static_assert(causes.size() == raw(IcrcCause::before_pad) + 1);
    return causes;
}

void note_cut(const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    if (packet.is_cut() && !packet.faults.more_fragments)
        out.push_back(make_finding(frame_cut, on, {.seen = packet.frame.size(), .expected = packet.end}));
}

std::optional<std::size_t> snap_length_to_judge(const Packet& packet) {
    if (packet.faults.more_fragments || packet.transport_length() < Bth::size) return std::nullopt;
    const bool lacks_aeth = packet.opcode.operation == Operation::acknowledge && !packet.opcode.is_opaque() &&
                            packet.headers_fit() && !packet.header<Aeth>();
    if (!packet.has_bth || lacks_aeth) return packet.bth_at + Bth::size + Aeth::size;
    if (packet.is_mad() && packet.payload().size() < MadHeader::size + CmIds::size) return packet.end;
    return std::nullopt;
}

void note_udp_checksum(const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    if (!packet.is_roce_v2()) return;
    if (const std::uint64_t seen = Udp::checksum.load(packet.frame.subspan(packet.udp_at())); seen != 0) {
        out.push_back(make_finding(udp_checksum, on,
                                   {.place = Udp::checksum.within(packet.udp_at()), .seen = seen, .expected = 0}));
    }
}

void check_envelope(const Observed& on, std::vector<Finding>& out) {
    if (!on.packet.faults.any()) return;
    EnvelopeCheck check{on, out};
    check.checksums();
    check.lengths();
    check.network_headers();
}

}  // namespace rdmascope::rules
