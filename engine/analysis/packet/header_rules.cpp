#include "engine/analysis/packet/header_rules.hpp"

#include "engine/analysis/events/wording.hpp"
#include "engine/wire/conformance.hpp"
#include "engine/wire/mad.hpp"

namespace rdmascope::rules {

constexpr Rule header_truncated{
    .id = "header-truncated",
    .severity = Severity::error,
    .title = "The packet ends inside its headers",
    .explanation =
        "The opcode determines which extension headers follow the BTH. This packet's length fields leave no room for "
        "those headers before the ICRC. For example, a READ request needs 28 bytes: 12 for the BTH and 16 for the "
        "RETH. The rule is about the packet as it was sent, not about truncation by the capture.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) {
        return fill(f.psn ? "The packet has {seen} transport bytes; the headers of {opcode} need {expected}."
                          : "The packet has {seen} transport bytes; the BTH alone needs {expected}.",
                    f);
    }};

constexpr Rule length_alignment{
    .id = "length-alignment",
    .severity = Severity::error,
    .title = "The length is not a multiple of 4",
    .explanation =
        "A sender must pad the payload to a multiple of 4 bytes, and give the number of pad bytes in the BTH. For "
        "example, a payload of 13 bytes needs a pad count of 3.",
    .consequence = "Linux Soft-RoCE accepts such a SEND. InfiniBand cannot carry the packet, and a NIC may drop it.",
    .describe = [](const Finding& f) {
        return fill("Headers, payload and padding are {seen} bytes long; expected {expected}, the next multiple of 4.",
                    f);
    }};

constexpr Rule transport_version{
    .id = "transport-version",
    .severity = Severity::error,
    .title = "Unknown transport version",
    .explanation = "The low four bits of BTH byte 1 hold the transport version, which must be 0.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("The transport version is {seen}; expected 0.", f); },
    .yields_to_ack = true};

constexpr Rule opcode_reserved{
    .id = "opcode-reserved",
    .severity = Severity::error,
    .title = "Reserved opcode",
    .explanation =
        "The specification defines no operation for this opcode. Vendor opcodes (0xc0 and above) are never reported. "
        "Neither are RD opcodes, which NVIDIA's DC transport reuses.",
    .consequence = invalid_request,
    .describe = [](const Finding& f) {
        return fill("The packet has the {opcode}; expected an opcode that the transport service defines.", f);
    }};

constexpr Rule destination_qp{
    .id = "destination-qp",
    .severity = Severity::error,
    .title = "Invalid destination QP",
    .explanation =
        "QP 0 is for subnet management, which RoCE does not have. QP 1 is for management datagrams. QP 0xffffff is for "
        "UD multicast, which needs a GRH and a multicast address. QP 0xffffff with FECN and BECN set points to a bug "
        "that Linux once had: to clear resv6a, the sender writes the inverted mask over the whole 32-bit word.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("{opcode} goes to QP {seen:#x}, but {subject}.", f); }};

constexpr Rule virtual_lane{
    .id = "virtual-lane",
    .severity = Severity::error,
    .title = "Wrong virtual lane",
    .explanation =
        "On native InfiniBand, all traffic to QP 0 must use virtual lane 15, and no other traffic may use that lane.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("The packet is on VL {seen}; {subject}.", f); },
    .yields_to_ack = true};

constexpr Rule pkey_invalid{
    .id = "pkey-invalid",
    .severity = Severity::error,
    .title = "Invalid P_Key",
    .explanation =
        "A P_Key whose low 15 bits are zero (0x0000 or 0x8000) matches no partition. Every QP except QP 0 checks the "
        "P_Key.",
    .consequence = dropped_silently,
    .describe =
        [](const Finding& f) {
            return fill("The P_Key is {seen:#06x}; expected a valid P_Key, such as the default 0xffff.", f);
        },
    .yields_to_ack = true};

constexpr Rule resv6a_nonzero{
    .id = "resv6a-nonzero",
    .severity = Severity::warning,
    .title = "resv6a is not zero",
    .explanation =
        "The low six bits of BTH byte 4 are reserved and must be sent as zero. The ICRC does not cover these bits, so "
        "it does not show whether they changed in the network. A Huawei NIC is known to set 0x10 on requests, and "
        "Omni-Path sets 0x01 to offer feature negotiation.",
    .consequence = "A conforming receiver ignores these bits. A receiver that does not mask them reads a wrong QPN.",
    .describe = [](const Finding& f) { return fill("resv6a is {seen:#04x}; expected 0.", f); },
    .once_per_flow = true};

constexpr Rule resv7_nonzero{
    .id = "resv7-nonzero",
    .severity = Severity::warning,
    .title = "resv7 is not zero",
    .explanation =
        "The low seven bits of BTH byte 8 are reserved and must be sent as zero. The ICRC covers these bits. Omni-Path "
        "uses them for a longer PSN. A sender that does not wrap its PSN at 24 bits also sets them: after 0xffffff it "
        "sends 0x1000000 instead of 0.",
    .consequence = "A conforming receiver ignores these bits. A receiver that does not mask them reads a wrong PSN.",
    .describe = [](const Finding& f) { return fill("resv7 is {seen:#04x}; expected 0.", f); },
    .once_per_flow = true};

constexpr Rule reserved_nonzero{
    .id = "reserved-nonzero",
    .severity = Severity::note,
    .title = "Another reserved field is not zero",
    .explanation =
        "The reserved bits of the LRH, DETH, XRCETH, FETH and AETH, and the PSN of a RoCEv2 CNP, should be sent as "
        "zero. Vendors and later versions of the specification may use them.",
    .consequence = ignored,
    .describe = [](const Finding& f) { return fill("The {subject} is {seen:#x}; expected 0.", f); },
    .once_per_flow = true};

constexpr Rule ack_request_unreliable{
    .id = "ack-request-unreliable",
    .severity = Severity::note,
    .title = "AckReq on an unreliable service",
    .explanation =
        "UC and UD have no ACKs, so AckReq should be 0. Linux sets AckReq on management datagrams, so those are not "
        "reported.",
    .consequence = ignored,
    .describe = [](const Finding& f) { return fill("{opcode} has AckReq set; expected 0.", f); },
    .once_per_capture = true};

constexpr Rule pad_count{
    .id = "pad-count",
    .severity = Severity::error,
    .title = "Invalid pad count",
    .explanation =
        "The pad count says how many bytes before the ICRC are padding. It must be 0 on First and Middle packets, and "
        "on opcodes without a payload. It cannot be larger than the number of bytes after the headers.",
    .consequence = invalid_request,
    .describe = [](const Finding& f) {
        return fill("{opcode} has pad count {seen}; at most {expected} is possible.", f);
    }};

constexpr Rule unexpected_payload{
    .id = "unexpected-payload",
    .severity = Severity::error,
    .title = "Payload on an opcode that has none",
    .explanation =
        "READ requests, atomics, FLUSH, ACKs and CNPs have no payload. Extra bytes after their headers usually mean a "
        "wrong opcode, or a length field that counts something twice.",
    .consequence =
        "Linux Soft-RoCE ignores the extra bytes. A NIC may drop the packet or send a NAK (invalid request).",
    .describe = [](const Finding& f) {
        return fill("{opcode} carries {seen} bytes after its headers; expected none.", f);
    }};

constexpr Rule syndrome_reserved{
    .id = "syndrome-reserved",
    .severity = Severity::error,
    .title = "Reserved or misplaced AETH syndrome",
    .explanation =
        "Syndromes 0x40 to 0x5f and 0x65 to 0x7f are reserved, and 0x64 is only for RD and XRC. A NAK must use the "
        "Acknowledge opcode, even for a READ or an atomic.",
    .consequence = "A conforming requester drops the packet. Linux Soft-RoCE may complete the request with an error.",
    .describe = [](const Finding& f) { return fill("{opcode} has syndrome {seen:#04x}; expected {subject}.", f); }};

constexpr Rule message_size{.id = "message-size",
                            .severity = Severity::error,
                            .title = "Message larger than 2 GiB",
                            .explanation =
                                "The max message size is 2^31 bytes. A larger DMA length is often in the wrong byte "
                                "order: for example, 200 (0x000000c8) becomes 0xc8000000.",
                            .consequence = invalid_request,
                            .describe = [](const Finding& f) {
                                return fill("The DMA length in the RETH is {seen} bytes; the max is {expected}.", f);
                            }};

constexpr Rule atomic_alignment{
    .id = "atomic-alignment",
    .severity = Severity::error,
    .title = "Misaligned atomic",
    .explanation =
        "Compare and Swap, Fetch and Add and ATOMIC WRITE work on 8 bytes at an address that is a multiple of 8. For "
        "example, 0x1008 is valid and 0x1004 is not.",
    .consequence = "The responder sends a NAK (invalid request) and the connection fails.",
    .describe = [](const Finding& f) {
        return fill("The address of {opcode} is {seen} bytes above a multiple of 8; expected a multiple of 8.", f);
    }};

constexpr Rule mad_size{
    .id = "mad-size",
    .severity = Severity::error,
    .title = "Management datagram of the wrong size",
    .explanation =
        "Every datagram to QP 0 or QP 1 is a management datagram (MAD) of exactly 256 bytes, even if its message is "
        "shorter.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) { return fill("The MAD has {seen} bytes; expected {expected}.", f); },
    .yields_to_ack = true};

constexpr Rule ud_receive_overflow{
    .id = "ud-receive-overflow",
    .severity = Severity::error,
    .title = "A datagram does not fit the receive buffer",
    .explanation =
        "The first 40 bytes of every UD receive buffer are reserved for the GRH, even if the packet has none. For "
        "example, a payload of 1024 bytes needs a buffer of 1064 bytes. A capture does not show buffer sizes, so this "
        "rule runs only if you give the size with --ud-receive-size or the Wireshark preference.",
    .consequence =
        "A conforming receiver drops the datagram silently. Some receivers complete the receive with an error instead.",
    .describe = [](const Finding& f) {
        return fmt::format("{} bytes of payload and {} bytes for the GRH need {} bytes; the receive buffer has {}.",
                           f.seen.value_or(0) - ud_slot_size, ud_slot_size, f.seen.value_or(0), f.expected.value_or(0));
    }};

namespace {

class HeaderCheck {
public:
    HeaderCheck(const Observed& on, std::vector<Finding>& out)
        : on_{on}, packet_{on.packet}, opcode_{on.packet.opcode}, out_{out} {}

    void length() {
        const std::size_t length = packet_.transport_length();
        const std::size_t needed = opcode_.is_opaque() ? Bth::size : opcode_.payload_offset;
        if (length < needed) {
            add(header_truncated, {.place = {packet_.bth_at, length}, .seen = length, .expected = needed});
        } else if (length % 4 != 0) {
            add(length_alignment, {.place = {packet_.icrc_at() - length % 4, length % 4},
                                   .seen = length,
                                   .expected = (length + 3) / 4 * 4});
        }
    }

    void bth() {
        const auto bth = packet_.header<Bth>();
        expect_zero(transport_version, bth, Bth::version);
        if (opcode_.operation == Operation::unknown)
            add(opcode_reserved, {.place = packet_.place_of(Bth::opcode), .seen = raw(opcode_.code)});
        if (const std::string_view why = why_not_this_qp(); !why.empty()) {
            add(destination_qp,
                {.place = packet_.place_of(Bth::dest_qp), .seen = raw(packet_.dest_qp), .subject = why});
        }
        if (!is_valid(packet_.pkey) && packet_.dest_qp != subnet_management_qp) {
            add(pkey_invalid, {.place = packet_.place_of(Bth::pkey), .seen = raw(packet_.pkey)});
        }
        expect_zero(resv6a_nonzero, bth, Bth::resv6a);
        expect_zero(resv7_nonzero, bth, Bth::resv7);
        if (opcode_.service == Service::uc || (opcode_.service == Service::ud && !packet_.is_mad())) {
            expect_zero(ack_request_unreliable, Bth::ack_request);
        }
        if (opcode_.has<CnpBody>()) expect_zero(reserved_nonzero, Bth::psn, "PSN of the CNP");
    }

    void lrh() {
        const auto lrh = View<Lrh>::at(packet_.frame, packet_.lrh_at());
        if (!packet_.is_infiniband() || !lrh) return;
        const bool manages_subnet = packet_.dest_qp == subnet_management_qp;
        if (manages_subnet != ((*lrh)[Lrh::virtual_lane] == management_lane)) {
            add(virtual_lane,
                {.place = Lrh::virtual_lane.within(packet_.lrh_at()),
                 .seen = (*lrh)[Lrh::virtual_lane],
                 .subject = manages_subnet ? "traffic to QP 0 needs VL 15" : "that lane is only for QP 0"});
        }
        for (const auto& field : {Lrh::reserved2, Lrh::reserved5}) {
            if ((*lrh)[field] == 0) continue;
            add(reserved_nonzero, {.place = field.within(packet_.lrh_at()),
                                   .seen = (*lrh)[field],
                                   .expected = 0,
                                   .subject = "reserved field of the LRH"});
        }
    }

    void extension_headers() {
        expect_zero(reserved_nonzero, Deth::reserved, "reserved byte of the DETH");
        expect_zero(reserved_nonzero, Xrceth::reserved, "reserved byte of the XRCETH");
        expect_zero(reserved_nonzero, Feth::reserved, "reserved field of the FETH");
        if (const auto syndrome = packet_.get(Aeth::syndrome)) check_syndrome(*syndrome);
        if (const auto length = packet_.get(Reth::length);
            length > max_message_size && opcode_.operation != Operation::flush) {
            add(message_size, {.place = packet_.place_of(Reth::length), .seen = length, .expected = max_message_size});
        }
        expect_aligned(AtomicEth::address);
        if (opcode_.operation == Operation::atomic_write) expect_aligned(Reth::address);
    }

    void payload(const AnalysisOptions& options) {
        const std::size_t behind_headers = packet_.transport_length() - opcode_.payload_offset;
        const std::size_t most_padding = may_be_padded(opcode_) ? behind_headers : 0;
        const ByteRange place{packet_.payload_at(), behind_headers};
        if (!opcode_.has_payload && behind_headers > 0) {
            add(unexpected_payload, {.place = place, .seen = behind_headers, .expected = 0});
        } else if (packet_.pad_count > most_padding) {
            add(pad_count,
                {.place = packet_.place_of(Bth::pad_count), .seen = packet_.pad_count, .expected = most_padding});
        }

        const std::uint32_t length = packet_.payload_length();
        if (packet_.is_mad()) {
            if (length != rdmascope::mad_size)
                add(mad_size, {.place = place, .seen = length, .expected = rdmascope::mad_size});
        } else if (opcode_.service == Service::ud && options.ud_receive_size &&
                   !fits_ud_receive(length, *options.ud_receive_size)) {
            add(ud_receive_overflow,
                {.place = place, .seen = length + ud_slot_size, .expected = options.ud_receive_size});
        }
    }

private:
    [[gnu::cold, gnu::noinline]] void add(const Rule& rule, const FindingDetails& details) {
        out_.push_back(make_finding(rule, on_, details));
    }

    template <typename Header, typename Value>
    void expect_zero(const Rule& rule, const Field<Header, Value>& field, std::string_view subject = {}) {
        expect_zero(rule, packet_.header<Header>(), field, subject);
    }

    template <typename Header, typename Value>
    void expect_zero(const Rule& rule, std::optional<View<Header>> header, const Field<Header, Value>& field,
                     std::string_view subject = {}) {
        const auto value = header ? static_cast<std::uint64_t>((*header)[field]) : 0;
        if (value != 0) add(rule, {.place = packet_.place_of(field), .seen = value, .expected = 0, .subject = subject});
    }

    template <typename Header>
    void expect_aligned(const Field<Header, std::uint64_t>& field) {
        const std::uint64_t address = packet_.get(field).value_or(0);
        if (!is_atomic_aligned(address))
            add(atomic_alignment, {.place = packet_.place_of(field), .seen = address % atomic_size, .expected = 0});
    }

    void check_syndrome(Syndrome syndrome) {
        const ByteRange place = packet_.place_of(Aeth::syndrome);
        if (opcode_.operation != Operation::acknowledge && answer_of(syndrome) != Answer::ack) {
            add(syndrome_reserved, {.place = place, .seen = raw(syndrome), .subject = "an ACK"});
        } else if (answer_of(syndrome, opcode_.service) == Answer::reserved) {
            add(syndrome_reserved,
                {.place = place, .seen = raw(syndrome), .subject = "an ACK, an RNR NAK, or a NAK from 0x60 to 0x63"});
        } else if (syndrome != without_reserved_bit(syndrome)) {
            add(reserved_nonzero,
                {.place = place, .seen = 1, .expected = 0, .subject = "top bit of the AETH syndrome"});
        }
    }

    bool has_multicast_address() const {
        if (const auto lid = packet_.destination.lid()) return is_multicast(*lid);
        return packet_.destination.gid().value().is_multicast();
    }

    /// Empty if the destination QP is possible.
    std::string_view why_not_this_qp() const {
        const Qpn qpn = packet_.dest_qp;
        if (qpn == subnet_management_qp && !packet_.is_infiniband()) return "RoCE has no QP 0";
        if (opcode_.is_connected() && is_management(qpn)) return "that QP accepts only management datagrams";
        if (opcode_.is_connected() && qpn == multicast_qp) {
            const bool word_overwritten = packet_.get(Bth::fecn) == true && packet_.get(Bth::becn) == true;
            return word_overwritten ? "that is the multicast QP. FECN and BECN are set too, so the sender probably "
                                      "overwrote the word when it cleared resv6a"
                                    : "that is the multicast QP, which is only for UD";
        }
        if (opcode_.service != Service::ud) return {};
        if (has_multicast_address() && packet_.framing == Framing::ib_local) return "multicast needs a GRH";
        if (has_multicast_address() && qpn != multicast_qp) return "a multicast address needs QP 0xffffff";
        if (!has_multicast_address() && qpn == multicast_qp) return "that QP needs a multicast address";
        return {};
    }

    const Observed& on_;
    const Packet& packet_;
    const OpcodeInfo& opcode_;
    std::vector<Finding>& out_;
};

}  // namespace

[[gnu::flatten]] void check_headers(const Observed& on, const AnalysisOptions& options, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    HeaderCheck check{on, out};
    check.length();
    if (!packet.has_bth || packet.opcode.is_opaque()) return;
    check.bth();
    check.lrh();
    if (!packet.headers_fit() || packet.opcode.operation == Operation::unknown) return;
    check.extension_headers();
    check.payload(options);
}

}  // namespace rdmascope::rules
