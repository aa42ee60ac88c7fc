#include "engine/analysis/rules/connection_rules.hpp"

#include "engine/analysis/figures.hpp"
#include "engine/analysis/rules/wording.hpp"

namespace rdmascope::rules {

constexpr Rule pkey_mismatch{
    .id = "pkey-mismatch",
    .severity = Severity::error,
    .title = "P_Key of another partition",
    .explanation =
        "Both ends of a connection must be in one partition, and one of them a full member. The connection's partition "
        "is "
        "taken from its CM REQ, or else from its first response.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) {
        return fill(
            "The P_Key is {seen:#06x}, which does not match the connection's {expected:#06x} (frame {related}).", f);
    }};

constexpr Rule service_mismatch{
    .id = "service-mismatch",
    .severity = Severity::error,
    .title = "Opcode of another service",
    .explanation =
        "A QP takes only the opcodes of its own service. This is reported when CM shows which service that is.",
    .consequence = dropped_silently,
    .describe = [](const Finding& f) {
        return fill("{opcode} goes to a QP that CM set up as {subject} (frame {related}).", f);
    }};

constexpr Rule udp_source_port{
    .id = "udp-source-port",
    .severity = Severity::note,
    .title = "The UDP source port changes",
    .explanation =
        "Switches choose a path by the UDP source port, so it should stay the same on a connected QP. Some adapters "
        "change it "
        "on purpose, to spread load. It is reported once for each direction of a connection.",
    .consequence = "The receiver ignores the port, but packets on different paths may arrive out of order.",
    .describe =
        [](const Finding& f) {
            return fill("The UDP source port is {seen}; it was {expected} in frame {related}.", f);
        },
    .compares_with_earlier = true};

constexpr Rule mirror_copy{
    .id = "mirror-copy",
    .severity = Severity::note,
    .title = "The capture holds frames twice",
    .explanation =
        "A frame comes again, unchanged but for what a switch or router may change, and its sender did not repeat it: "
        "it has another hop limit, it has the same IPv4 identification although those vary, or it comes too soon for a "
        "timeout and no NAK lies between. A mirror on both directions of a port, a capture on both a bond and its "
        "member, or merging two captures does that.",
    .consequence = "The receiver presumably got one. Copies count once, and draw no findings of their own.",
    .describe = [](const Finding& f) { return fill("This frame is a copy of frame {related}.", f); },
    .once_per_capture = true};

constexpr Rule capture_loss{
    .id = "capture-loss",
    .severity = Severity::note,
    .title = "The capture lacks packets that arrived",
    .explanation =
        "The responder acknowledged PSNs that the capture does not hold, so the mirror, the sniffer or its buffer lost "
        "them. It is reported once for each direction of a connection, at the first gap.",
    .consequence = "The connection was not affected, but its figures count only what was captured.",
    .describe = [](const Finding& f) {
        return fill(
            "The capture lacks {seen} of this direction's {expected} PSNs, yet the responder acknowledged them.", f);
    }};

constexpr Rule uc_gap{
    .id = "uc-gap",
    .severity = Severity::note,
    .title = "PSNs are missing on UC",
    .explanation =
        "UC has no answers, so a loss on the network looks like a loss by the capture. It is reported once for each "
        "direction of a connection, at the first gap.",
    .consequence =
        "Unless only the capture missed them, the receiver silently drops every message that lacks a packet.",
    .describe = [](const Finding& f) {
        return fill("The capture lacks {seen} of this direction's {expected} PSNs.", f);
    }};

constexpr Rule out_of_order{
    .id = "out-of-order",
    .severity = Severity::note,
    .title = "Requests are out of order",
    .explanation =
        "A request comes after one with a higher PSN, and no NAK asks for it. Either the capture recorded them out of "
        "order, or the responder accepts any order, as under adaptive routing. It is reported once for each direction "
        "of a connection.",
    .consequence = "This is reordering, not loss.",
    .describe = [](const Finding& f) {
        return fmt::format("{} came after a later one, this being the first; no NAK asked for {}.",
                           counted(static_cast<std::uint64_t>(f.seen.value_or(0)), "request"),
                           f.seen == 1 ? "it" : "them");
    }};

constexpr Rule self_addressed{
    .id = "self-addressed",
    .severity = Severity::warning,
    .title = "Frames go to their sender's own MAC",
    .explanation =
        "Packets from one host to another have the same source and destination MAC, and the capture holds no reply. "
        "The sender resolved its peer's address to its own port. It is a note if nothing is sent again.",
    .consequence = "No switch delivers them: check the sender's neighbour table, routes and GID index.",
    .describe = [](const Finding&) {
        return std::string{
            "The destination MAC is the source MAC, so the frames are addressed to the sender: neighbour resolution is "
            "wrong."};
    }};

}  // namespace rdmascope::rules
