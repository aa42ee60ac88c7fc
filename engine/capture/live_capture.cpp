#include "engine/capture/live_capture.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <pcap/pcap.h>

#include <filesystem>
#include <tuple>

#include "engine/base/descriptor.hpp"
#include "engine/base/number_format.hpp"
#include "engine/capture/libpcap_link.hpp"

namespace rdmascope {
namespace {

using PcapMessage = std::array<char, PCAP_ERRBUF_SIZE>;

/// libpcap names a sniffer DEVICE or DEVICE:PORT, and prefers it to a network interface of that name.
bool names_rdma_device(const std::string& name) {
    const std::string device = name.substr(0, name.find(':'));
    std::error_code ignored;
    return !device.empty() && std::filesystem::exists("/sys/class/infiniband/" + device + "/ports", ignored);
}

std::string list_interfaces() {
    PcapMessage error{};
    pcap_if_t* first = nullptr;
    if (pcap_findalldevs(&first, error.data()) != 0) return error.data();
    const std::unique_ptr<pcap_if_t, decltype(&pcap_freealldevs)> owner{first, pcap_freealldevs};
    std::vector<std::string_view> names;
    for (const pcap_if_t* each = first; each != nullptr; each = each->next) names.emplace_back(each->name);
    return fmt::format("libpcap offers {}", fmt::join(names, ", "));
}

/// libpcap's counters have 32 bits, and fall back when their interface goes.
void catch_up(std::uint64_t& total, std::uint32_t counter) {
    const std::uint32_t step = counter - static_cast<std::uint32_t>(total);
    if (step <= INT32_MAX) total += step;
}

}  // namespace

std::string describe(const Drops& drops) {
    return fmt::format("{} dropped by the kernel, {} by the interface", counted(drops.by_kernel, "frame"),
                       drops.by_interface);
}

LiveCapture::LiveCapture(const LiveOptions& options)
    : name_{options.interface}, is_sniffer_{names_rdma_device(name_)}, handle_{nullptr, pcap_close} {
    PcapMessage error{};
    handle_.reset(pcap_create(name_.c_str(), error.data()));
    if (!handle_) fail(error.data());
    activate(options);
    if (is_sniffer_) {
        // pcap_setnonblock() tries a descriptor that a sniffer does not have.
        if (fcntl(descriptor(), F_SETFL, O_NONBLOCK) != 0) fail(last_system_error());
    } else if (pcap_setnonblock(handle_.get(), 1, error.data()) != 0) {
        fail(error.data());
    }

    const int type = pcap_datalink(handle_.get());
    link_ = link_type_of_dlt(type);
    if (link_ == LinkType::other)
        fail(fmt::format("it carries {}, and so no RDMA", pcap_datalink_val_to_description_or_dlt(type)));
    resolution_ = Duration{pcap_get_tstamp_precision(handle_.get()) == PCAP_TSTAMP_PRECISION_NANO ? 1 : 1000};
    if (!options.filter.empty()) set_filter(options.filter);
}

void LiveCapture::activate(const LiveOptions& options) {
    pcap_t* handle = handle_.get();
    // These cannot fail before the handle is activated.
    std::ignore = pcap_set_snaplen(handle, options.snap_length);
    std::ignore = pcap_set_buffer_size(handle, options.buffer_mebibytes << 20);
    std::ignore = pcap_set_promisc(handle, options.is_promiscuous ? 1 : 0);
    // The kernel's timer may run twice before it gives up a block.
    std::ignore = pcap_set_timeout(handle, static_cast<int>(longest_delay.count() / 4));
    // A sniffer refuses this, and stays with microseconds.
    std::ignore = pcap_set_tstamp_precision(handle, PCAP_TSTAMP_PRECISION_NANO);

    const int result = pcap_activate(handle);
    if (result >= 0) return;
    if (result == PCAP_ERROR_NO_SUCH_DEVICE && is_sniffer_)
        fail("it is an RDMA device, and this libpcap was built without its RDMA sniffer (--enable-rdma)");
    if (result == PCAP_ERROR_NO_SUCH_DEVICE) fail("there is no such interface; " + list_interfaces());
    if (result == PCAP_ERROR_PERM_DENIED || result == PCAP_ERROR_PROMISC_PERM_DENIED)
        fail("that needs the capability CAP_NET_RAW; run as root, or grant it with 'setcap cap_net_raw+ep'");
    if (result == PCAP_ERROR_IFACE_NOT_UP) fail("it is down");
    if (is_sniffer_)
        fail(
            fmt::format("{}. A sniffer needs CAP_NET_RAW, and a driver with raw packet QPs; Soft-RoCE shows on its "
                        "Ethernet interface instead",
                        pcap_geterr(handle)));
    fail(pcap_geterr(handle));
}

void LiveCapture::set_filter(const std::string& text) {
    bpf_program program{};
    if (pcap_compile(handle_.get(), &program, text.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0)
        fail(fmt::format("the filter '{}' is wrong: {}", text, pcap_geterr(handle_.get())));
    const int result = pcap_setfilter(handle_.get(), &program);
    pcap_freecode(&program);
    if (result != 0) fail(pcap_geterr(handle_.get()));
}

std::span<const Frame> LiveCapture::next_batch() {
    std::size_t count = 0;
    while (count < batch_size && !problem()) {
        pcap_pkthdr* header = nullptr;
        const Byte* data = nullptr;
        errno = 0;
        const int result = pcap_next_ex(handle_.get(), &header, &data);
        // An idle sniffer passes on the EAGAIN of its completion channel as an error.
        if (result == 0 || (result == PCAP_ERROR && is_sniffer_ && errno == EAGAIN)) break;
        if (result < 0) {
            stop({.cause = is_sniffer_ ? last_system_error() : pcap_geterr(handle_.get())});
            break;
        }
        buffers_[count].assign(data, data + header->caplen);
        frames_[count] = {.number = ++frames_read_,
                          .time = std::chrono::seconds{header->ts.tv_sec} + header->ts.tv_usec * resolution_,
                          .link = link_,
                          .bytes = buffers_[count],
                          .cut_off = header->len - std::min(header->len, header->caplen)};
        ++count;
    }
    return std::span{frames_}.first(count);
}

int LiveCapture::descriptor() const {
    return pcap_get_selectable_fd(handle_.get());
}

std::optional<Drops> LiveCapture::drops() {
    if (is_sniffer_) return std::nullopt;
    if (pcap_stat counters{}; pcap_stats(handle_.get(), &counters) == 0) {
        catch_up(drops_.by_kernel, counters.ps_drop);
        catch_up(drops_.by_interface, counters.ps_ifdrop);
    }
    return drops_;
}

void LiveCapture::fail(std::string_view cause) const {
    throw CaptureError{fmt::format("cannot capture on {}: {}", name_, cause)};
}

}  // namespace rdmascope
