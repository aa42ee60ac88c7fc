#include "engine/capture/outcome.hpp"

#include <fmt/format.h>

#include "engine/analysis/figures.hpp"

namespace rdmascope {
namespace {

constexpr std::string_view how_to_capture =
    "Hardware RoCE and InfiniBand bypass the kernel, so tcpdump on a NIC's Ethernet interface does not see them.\n"
    "Capture on the RDMA device (tcpdump -i mlx5_0, with a libpcap built for RDMA, or ibdump), or on a switch's mirror "
    "port.\n"
    "Soft-RoCE does show on its Ethernet interface: tcpdump -i eth0 -w rdma.pcap udp port 4791";

}  // namespace

std::optional<std::string> describe_problem(const std::string& name, const CaptureReader& reader,
                                            std::uint64_t frames) {
    const auto& problem = reader.problem();
    if (!problem || frames == 0) return std::nullopt;
    const std::string what = problem->ends_mid_record ? "is cut short in the middle of a record"
                                                      : fmt::format("is damaged ({})", problem->cause);
    return fmt::format("{} {}; using the {} before that", name, what, counted(frames, "frame"));
}

std::string why_no_rdma(const std::string& name, const CaptureReader& reader, std::uint64_t frames,
                        std::uint64_t networked) {
    if (const auto& problem = reader.problem(); problem && frames == 0)
        return fmt::format("cannot read {}: {}", name, problem->cause);
    if (frames == 0)
        return fmt::format("{} holds no packets, and so no RDMA: it is empty, cut short or not a capture.\n{}", name,
                           how_to_capture);
    if (networked == 0) {
        return fmt::format(
            "{} is not a capture of Ethernet, IP or InfiniBand, so it holds no RDMA packets: it reads as {}", name,
            reader.foreign_link());
    }
    return fmt::format("no RDMA packets in the {} of {}.\n{}", counted(frames, "frame"), name, how_to_capture);
}

}  // namespace rdmascope
