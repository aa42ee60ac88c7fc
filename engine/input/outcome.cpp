#include "engine/input/outcome.hpp"

#include <fmt/format.h>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

constexpr std::string_view how_to_capture =
    "Hardware RoCE and InfiniBand bypass the kernel, so tcpdump on a NIC's Ethernet interface does not see them.\n"
    "Capture on the RDMA device (tcpdump -i mlx5_0, with a libpcap built for RDMA, or ibdump), or on a switch's mirror "
    "port.\n"
    "Soft-RoCE does show on its Ethernet interface: tcpdump -i eth0 -w rdma.pcap udp port 4791";

/// Whether this may be a host's own capture, from which its NIC has kept the RDMA. It is not, if it holds RDMA in
/// another form, if a switch made it, or if most of its traffic could not be read.
bool fits_kernel_bypass(const SkippedFrames& skipped) {
    std::uint64_t unread = 0;
    std::uint64_t plain = 0;
    for (const SkippedKind& each : skipped.kinds()) {
        const Content content = each.kind.content;
        if (each.kind.is_rdma() || content == Content::raw_infiniband) return false;
        if (content == Content::tcp || content == Content::udp || content == Content::not_roce_on_roce_port) {
            plain += each.count;
        } else if (each.kind.may_hold_rdma()) {
            unread += each.count;
        }
    }
    return !skipped.has_mirrored() && (unread == 0 || unread < plain);
}

}  // namespace

std::string describe_contents(const SkippedFrames& skipped, std::string_view on_kernel_bypass) {
    std::string text;
    for (const std::string& line : describe_unread(skipped)) text += "\nNot read: " + line;
    if (const std::string other = describe_other_traffic(skipped); !other.empty())
        text += fmt::format("\nNot RDMA: {}.", other);
    if (fits_kernel_bypass(skipped)) return fmt::format("{}\n{}", text, on_kernel_bypass);
    if (skipped.has_mirrored() && describe_unread(skipped).empty())
        text += "\nA switch mirrored or sampled this traffic. Check that it does so for the ports that carry the RDMA.";
    return text;
}

std::optional<std::string> describe_problem(const std::string& name, const CaptureReader& reader,
                                            std::uint64_t frames) {
    const auto& problem = reader.problem();
    if (!problem || frames == 0) return std::nullopt;
    const std::string what = problem->ends_mid_record ? "is cut short in the middle of a record"
                                                      : fmt::format("is damaged ({})", problem->cause);
    return fmt::format("{} {}; using the {} before that", name, what, counted(frames, "frame"));
}

std::string why_no_rdma(const std::string& name, const CaptureReader& reader, std::uint64_t frames,
                        const SkippedFrames& skipped) {
    if (const auto& problem = reader.problem(); problem && frames == 0)
        return fmt::format("cannot read {}: {}", name, problem->cause);
    if (frames == 0)
        return fmt::format("{} holds no packets, and so no RDMA: it is empty, cut short or not a capture.\n{}", name,
                           how_to_capture);
    if (skipped.count_of(Content::unknown_link) == frames) {
        return fmt::format(
            "{} is not a capture of Ethernet, IP or InfiniBand, so it holds no RDMA packets: it reads as {}", name,
            reader.foreign_link());
    }
    return fmt::format("no RDMA packets{} in the {} of {}.{}", describe_unread(skipped).empty() ? "" : " could be read",
                       counted(frames, "frame"), name, describe_contents(skipped, how_to_capture));
}

}  // namespace rdmascope
