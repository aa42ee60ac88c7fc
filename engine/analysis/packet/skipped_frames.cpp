#include "engine/analysis/packet/skipped_frames.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/base/number_format.hpp"
#include "engine/wire/other_traffic.hpp"
#include "engine/wire/sflow.hpp"

namespace rdmascope {
namespace {

/// `{0}` stands for the kind's number.
struct ContentText {
    Content content;
    std::string_view id;
    std::string_view what;
    std::string_view advice;
    bool has_number = false;
};

constexpr std::string_view capture_decrypted =
    "This traffic is encrypted. Capture at a point where it is not encrypted.";
constexpr std::string_view strip_wrapper = "If RDMA is inside, remove that header first, for example with editcap -C.";
constexpr std::string_view beyond_depth = "rdmascope does not look deeper into a frame.";

constexpr auto content_texts = std::to_array<ContentText>({
    {Content::roce_on_other_port, "roce-on-other-port", "of RoCE on UDP port {0}", "To read them, add --udp-port {0}.",
     true},
    {Content::roce_in_unknown_udp, "roce-in-unknown-udp", "of RoCE inside an unknown tunnel on UDP port {0}",
     "Remove the tunnel's headers first, for example with editcap -C.", true},
    {Content::iwarp, "iwarp", "of iWARP",
     "That is RDMA over TCP, which rdmascope does not read. Wireshark decodes it."},
    {Content::sflow, "sflow", "of sFlow", "'rdmascope check', the GUI and the plugin read sFlow samples."},
    {Content::esp, "esp", "of IPsec ESP", capture_decrypted},
    {Content::macsec, "macsec", "of MACsec", capture_decrypted},
    {Content::unknown_link, "unknown-link", "of a link type other than Ethernet, IP or InfiniBand", ""},
    {Content::unknown_ethertype, "unknown-ethertype", "of the unknown Ethertype {0:#06x}", strip_wrapper, true},
    {Content::unknown_gre, "unknown-gre", "of GRE with the unknown protocol {0:#06x}", strip_wrapper, true},
    {Content::unknown_ip_protocol, "unknown-ip-protocol", "of IP protocol {0}", "", true},
    {Content::unknown_mpls, "unknown-mpls", "of MPLS that carries neither IP nor Ethernet", ""},
    {Content::unknown_arista, "unknown-arista", "with an unknown Arista header of subtype {0}", strip_wrapper, true},
    {Content::unknown_tzsp, "unknown-tzsp", "of TZSP with the unknown encapsulation {0}", "", true},
    {Content::unknown_next_protocol, "unknown-next-protocol", "of VXLAN-GPE or NSH with the unknown next protocol {0}",
     "", true},
    {Content::unknown_sflow, "unknown-sflow", "without a packet header in the format of sFlow version 5", ""},
    {Content::not_roce_on_roce_port, "not-roce-on-roce-port",
     "of another protocol, such as DNS, NTP or QUIC, to UDP port {0}", "", true},
    {Content::ip_fragment, "ip-fragment", "with a later fragment of an IP packet",
     "Fragments are not reassembled. If the tunnel of a mirror is fragmented, raise the MTU on the tunnel's path."},
    {Content::cut_in_headers, "cut-in-headers", "truncated inside the network headers",
     "Capture with a larger snap length."},
    {Content::too_many_layers, "too-many-layers", "with more than {0} layers of headers", beyond_depth, true},
    {Content::too_many_ip_options, "too-many-ip-options", "with more than {0} bytes of IPv6 extension headers",
     beyond_depth, true},
    {Content::tcp, "tcp", "of TCP", ""},
    {Content::udp, "udp", "of UDP", ""},
    {Content::icmp, "icmp", "of ICMP", ""},
    {Content::arp, "arp", "of ARP", ""},
    {Content::mac_control, "mac-control", "of PFC or other MAC control", ""},
    {Content::network_control, "network-control", "of LLDP, STP, routing or similar protocols", ""},
    {Content::raw_infiniband, "raw-infiniband", "of InfiniBand without a BTH", ""},
    {Content::sflow_counters, "sflow-counters", "of counters", ""},
});
static_assert(content_texts.size() == raw(Content::sflow_counters) + 1);
static_assert(std::ranges::is_sorted(content_texts, {}, &ContentText::content));

const ContentText& text_of(Content content) {
    return content_texts.at(raw(content));
}

std::string with_n_for_number(std::string_view text) {
    const std::size_t open = text.find('{');
    if (open == std::string_view::npos) return std::string{text};
    return fmt::format("{}N{}", text.substr(0, open), text.substr(text.find('}') + 1));
}

}  // namespace

void SkippedFrames::add(const Frame& frame) {
    const Innermost innermost = find_innermost(frame.link, frame.bytes);
    add(read_sflow(frame, innermost) ? FrameKind{Content::sflow} : kind_of(innermost), frame.number,
        innermost.is_mirrored);
}

void SkippedFrames::add(FrameKind kind, FrameNumber frame, bool is_mirrored) {
    count(kind, frame, false);
    has_mirrored_ |= is_mirrored || kind.content == Content::sflow;
}

void SkippedFrames::add_sample(FrameKind kind, FrameNumber frame) {
    count(kind, frame, true);
    has_mirrored_ = true;
}

void SkippedFrames::count(FrameKind kind, FrameNumber frame, bool is_sample) {
    ++kinds_.try_emplace({kind, is_sample}, SkippedKind{kind, is_sample, 0, frame}).first->second.count;
}

std::vector<SkippedKind> SkippedFrames::kinds() const {
    std::vector<SkippedKind> all;
    all.reserve(kinds_.size());
    for (const auto& entry : kinds_) all.push_back(entry.second);
    std::ranges::stable_sort(all, std::greater{}, [](const SkippedKind& it) {
        return std::tuple{it.kind.is_rdma(), it.kind.may_hold_rdma(), it.count};
    });
    return all;
}

std::uint64_t SkippedFrames::count_of(Content content) const {
    std::uint64_t sum = 0;
    for (const auto& [key, skipped] : kinds_) sum += skipped.kind.content == content ? skipped.count : 0;
    return sum;
}

std::string_view to_string(Content content) {
    return text_of(content).id;
}

std::vector<Content> all_contents() {
    std::vector<Content> all(content_texts.size());
    std::ranges::transform(content_texts, all.begin(), &ContentText::content);
    return all;
}

std::string title_of(Content content) {
    const bool is_sample = content == Content::unknown_sflow || content == Content::sflow_counters;
    return (is_sample ? "sFlow samples " : "Frames ") + with_n_for_number(text_of(content).what);
}

std::string explanation_of(Content content) {
    const FrameKind kind{content};
    std::string text = "These hold no RDMA transport packet. The report only counts them.";
    if (kind.may_hold_rdma())
        text = fmt::format("These {} RDMA, but rdmascope did not check them.", kind.is_rdma() ? "hold" : "may hold");
    const std::string_view advice = text_of(content).advice;
    return advice.empty() ? text : text + " " + with_n_for_number(advice);
}

std::optional<std::uint16_t> number_of(FrameKind kind) {
    return text_of(kind.content).has_number ? std::optional{kind.number} : std::nullopt;
}

std::string describe(const SkippedKind& skipped) {
    return fmt::format("{} {}", counted(skipped.count, skipped.is_sample ? "sFlow sample" : "frame"),
                       fmt::format(fmt::runtime(text_of(skipped.kind.content).what), skipped.kind.number));
}

std::vector<std::string> describe_unread(const SkippedFrames& skipped) {
    constexpr std::size_t max_listed = 8;
    std::vector<SkippedKind> kinds = skipped.kinds();
    std::erase_if(kinds, [](const SkippedKind& it) { return !it.kind.may_hold_rdma(); });
    std::vector<std::string> lines;
    std::uint64_t unlisted = 0;
    for (const SkippedKind& each : kinds) {
        if (lines.size() == max_listed) {
            unlisted += each.count;
            continue;
        }
        const std::string advice = fmt::format(fmt::runtime(text_of(each.kind.content).advice), each.kind.number);
        lines.push_back(fmt::format("{} ({}frame {}).{}{}", describe(each), each.count > 1 ? "first in " : "",
                                    each.first_frame, advice.empty() ? "" : " ", advice));
    }
    if (unlisted > 0)
        lines.push_back(
            fmt::format("{} of {}.", counted(unlisted, "frame"), counted(kinds.size() - max_listed, "more kind")));
    return lines;
}

std::string describe_other_traffic(const SkippedFrames& skipped) {
    std::vector<std::string> parts;
    for (const SkippedKind& each : skipped.kinds()) {
        if (!each.kind.may_hold_rdma()) parts.push_back(describe(each));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace rdmascope
