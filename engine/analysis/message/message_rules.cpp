#include "engine/analysis/message/message_rules.hpp"

#include "engine/analysis/events/wording.hpp"
#include "engine/wire/conformance.hpp"

namespace rdmascope::rules {
namespace {

constexpr std::string_view stated_by_user = "set by the user";
constexpr std::string_view stated_by_cm = "agreed by CM";
constexpr std::string_view inferred = "inferred from the packets";
constexpr std::string_view largest = "the max of any QP";

std::string describe_payload_size(const Finding& f) {
    const OpcodeInfo& opcode = info(f.opcode);
    const std::string seen = fill("{opcode} carries {seen} bytes; ", f);
    if (opcode.operation == Operation::atomic_write) return seen + "expected exactly 8.";
    if (opcode.position == Position::last && f.seen == 0) return seen + "expected at least 1.";
    if (!f.expected) return seen + "expected exactly the path MTU: 256, 512, 1024, 2048 or 4096.";
    return seen + (opcode.ends_message() ? "expected at most" : "expected exactly") +
           fill(f.related != 0 ? " the path MTU, {expected} ({subject}, frame {related})."
                               : " the path MTU, {expected} ({subject}).",
                f);
}

ByteRange payload_place(const Packet& packet) {
    return packet.payload_length() > 0 ? ByteRange{packet.payload_at(), packet.payload_length()}
                                       : packet.place_of(Bth::opcode);
}

}  // namespace

constexpr Rule payload_size{
    .id = "payload-size",
    .severity = Severity::error,
    .title = "Wrong payload size for the opcode",
    .explanation =
        "First and Middle packets must carry exactly the path MTU. A Last packet carries from 1 byte up to the path "
        "MTU, and an Only packet at most the path MTU. For example, with a path MTU of 1024, a SEND of 2500 bytes has "
        "packets of 1024, 1024 and 452 bytes. An ATOMIC WRITE carries exactly 8 bytes. The path MTU is taken from "
        "--path-mtu, or else from CM, or else from the sender's First and Middle packets. Soft-RoCE checks the size of "
        "SEND packets in Linux 6.12, but not in 6.1.",
    .consequence = invalid_request,
    .describe = describe_payload_size};

constexpr Rule opcode_sequence{
    .id = "opcode-sequence",
    .severity = Severity::error,
    .title = "Opcode out of sequence",
    .explanation =
        "A message must start with a First packet, an Only packet or a single-packet request. A First or Middle packet "
        "must be followed by a Middle or Last packet of the same operation. READ responses follow the same order. Only "
        "packets with consecutive PSNs are compared, so a packet that the capture missed does not cause this finding.",
    .consequence = invalid_request,
    .describe = [](const Finding& f) {
        return fill(f.subject.empty()
                        ? "{opcode} comes while no message is in progress; expected a First or Only packet."
                        : "{opcode} comes in the middle of a {subject} (frame {related}); expected a Middle or Last "
                          "packet of that message.",
                    f);
    }};

constexpr Rule write_length{
    .id = "write-length",
    .severity = Severity::error,
    .title = "A WRITE's payload does not match its DMA length",
    .explanation =
        "The payloads of a WRITE's packets must add up to the DMA length in its RETH. That length covers the whole "
        "message, without pad bytes. A WRITE is checked only if the capture holds all its packets so far.",
    .consequence = invalid_request,
    .describe = [](const Finding& f) {
        return fill(
            info(f.opcode).ends_message()
                ? "The WRITE carries {seen} bytes; the DMA length in its RETH is {expected}."
                : "The WRITE has carried {seen} bytes and has not ended; the DMA length in its RETH is {expected}.",
            f);
    }};

void PayloadSizeCheck::state(PathMtu mtu, FrameNumber frame) {
    mtu_ = mtu;
    stated_ = true;
    witness_ = {.frame = frame};
}

void PayloadSizeCheck::forget_inference() {
    if (!stated_) *this = {};
}

void PayloadSizeCheck::acknowledged(Psn psn) {
    if (witness_.frame != 0 && !info(witness_.opcode).is_response() && psn - witness_.psn >= 0)
        witness_.confirmed = true;
}

void PayloadSizeCheck::check(const Observed& on, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    const OpcodeInfo& opcode = packet.opcode;
    if (!opcode.has_payload || opcode.operation == Operation::unknown || !packet.pad_fits()) return;
    if (packet.pad_count != 0 && !may_be_padded(opcode)) return;  // pad-count has said it all

    const std::uint32_t length = packet.payload_length();
    const PathMtu mtu = stated_ && mtu_ ? *mtu_ : smallest_mtu_holding(length).value_or(PathMtu::mtu4096);
    if (payload_bounds(opcode, mtu).admit(length)) {
        if (!stated_ && opcode.is_connected()) infer(on, out);
        return;
    }

    FindingDetails details{.place = payload_place(packet), .seen = length};
    if (const PayloadBounds bounds = payload_bounds(opcode, mtu); opcode.ends_message() && length <= bytes_in(mtu)) {
        details.expected = bounds.min;
    } else if (mtu_) {
        details.expected = bytes_in(*mtu_);
        details.related = witness_.frame;
        details.subject = inferred;
        if (stated_) details.subject = witness_.frame == 0 ? stated_by_user : stated_by_cm;
    } else if (opcode.ends_message()) {
        details.expected = bounds.max;
        details.subject = largest;
    }
    out.push_back(make_finding(payload_size, on, details));
}

/// The packet suits some path MTU. Where it and the witness cannot both be right, a witness that was
/// acknowledged or seconded stands; one that was not gives way to a First or Middle that outgrows it.
void PayloadSizeCheck::infer(const Observed& on, std::vector<Finding>& out) {
    const OpcodeInfo& opcode = on.packet.opcode;
    const std::uint32_t length = on.packet.payload_length();
    const bool is_full = !opcode.ends_message();
    const PathMtu mtu =
        mtu_ ? *mtu_ : smallest_mtu_holding(std::max(length, witness_.length)).value_or(PathMtu::mtu4096);

    if (payload_bounds(opcode, mtu).admit(length)) {
        if (mtu_) {
            witness_.confirmed |= is_full;
        } else if (is_full || smallest_mtu_holding(length) > smallest_mtu_holding(witness_.length)) {
            adopt(on);
        } else {
            witness_.confirmed |= witness_.frame != 0 && smallest_mtu_holding(length) == mtu;
        }
    } else if (is_full && !witness_.confirmed && (!mtu_ || length > bytes_in(mtu))) {
        out.push_back(blame_witness(on));
        adopt(on);
    } else {
        out.push_back(make_finding(payload_size, on,
                                   {.place = payload_place(on.packet),
                                    .seen = length,
                                    .expected = bytes_in(mtu),
                                    .subject = inferred,
                                    .related = witness_.frame}));
    }
}

void PayloadSizeCheck::adopt(const Observed& on) {
    const Packet& packet = on.packet;
    witness_ = {.frame = on.frame,
                .time = on.time,
                .psn = packet.psn,
                .opcode = packet.opcode.code,
                .payload_at = static_cast<std::uint32_t>(packet.payload_at()),
                .length = packet.payload_length()};
    if (!packet.opcode.ends_message()) mtu_ = mtu_of_exactly(witness_.length);
}

Finding PayloadSizeCheck::blame_witness(const Observed& on) const {
    Finding finding = make_finding(payload_size, on,
                                   {.place = {witness_.payload_at, witness_.length},
                                    .seen = witness_.length,
                                    .expected = on.packet.payload_length(),
                                    .subject = inferred,
                                    .related = on.frame});
    finding.frame = witness_.frame;
    finding.time = witness_.time;
    finding.psn = witness_.psn;
    finding.opcode = witness_.opcode;
    return finding;
}

void MessageCheck::expect_start() {
    *this = {};
    known_ = true;
}

void MessageCheck::check(const Observed& on, bool follows, std::vector<Finding>& out) {
    const Packet& packet = on.packet;
    const OpcodeInfo& opcode = packet.opcode;
    if (opcode.operation == Operation::unknown || !packet.pad_fits()) {
        *this = {};
        return;
    }
    const bool judged = known_ && follows;
    const bool in_order = may_follow(open_, opcode);
    if (judged && !in_order) {
        out.push_back(make_finding(opcode_sequence, on,
                                   {.place = packet.place_of(Bth::opcode),
                                    .seen = raw(opcode.code),
                                    .subject = open_ ? to_string(*open_) : std::string_view{},
                                    .related = last_frame_}));
    }
    if (opcode.starts_message()) {
        const bool writes = opcode.operation == Operation::write || opcode.operation == Operation::atomic_write;
        announced_ = writes ? packet.get(Reth::length) : std::nullopt;
        carried_ = 0;
        first_frame_ = on.frame;
    } else if (!judged || !in_order) {
        announced_.reset();
    }
    count_write(on, out);
    known_ = true;
    open_ = opcode.ends_message() ? std::nullopt : std::optional{opcode.operation};
    last_frame_ = on.frame;
}

void MessageCheck::count_write(const Observed& on, std::vector<Finding>& out) {
    if (!announced_) return;
    const Packet& packet = on.packet;
    carried_ += packet.payload_length();
    if (message_adds_up(carried_, *announced_, packet.opcode)) return;
    const bool has_reth = first_frame_ == on.frame;
    out.push_back(make_finding(write_length, on,
                               {.place = has_reth ? packet.place_of(Reth::length) : payload_place(packet),
                                .seen = carried_,
                                .expected = announced_,
                                .related = has_reth ? 0 : first_frame_}));
    announced_.reset();
}

}  // namespace rdmascope::rules
