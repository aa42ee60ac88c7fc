// A network interface, through libpcap.

#include <fmt/format.h>
#include <linux/if_packet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <pcap/pcap.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <tuple>

#include "engine/base/errors.hpp"
#include "replay/os/waiting.hpp"
#include "replay/target/link/link.hpp"

namespace rdmascope::replay {
namespace {

constexpr int largest_frame = 9216;
constexpr int buffer_size = 32 << 20;
constexpr std::size_t most_at_once = 64;

/// It only spares the port some work, so it may let in more than is needed. Linux takes a frame's outer VLAN tag off
/// before it filters, and libpcap puts the tag back.
std::string filter_for(std::span<const Gid> addresses) {
    constexpr std::size_t max_listed = 32;  // the size of a filter is limited
    std::string filter = "arp or icmp6 or ether proto 0x8100";
    if (addresses.size() > max_listed) return filter + " or ip or ip6";
    for (const Gid& address : addresses) filter += " or dst host " + to_string(address);
    return filter;
}

class InterfaceLink final : public Link {
public:
    InterfaceLink(std::string name, const Gid& address, const VlanChoice& vlan) : Link{vlan}, name_{std::move(name)} {
        if (if_nametoindex(name_.c_str()) == 0) throw SystemError{fmt::format("there is no interface {}", name_)};
        std::array<char, PCAP_ERRBUF_SIZE> error{};
        pcap_.reset(pcap_create(name_.c_str(), error.data()));
        if (!pcap_) fail(error.data());
        // These cannot fail before the handle is activated.
        std::ignore = pcap_set_snaplen(pcap_.get(), largest_frame);
        std::ignore = pcap_set_buffer_size(pcap_.get(), buffer_size);
        std::ignore = pcap_set_immediate_mode(pcap_.get(), 1);
        activate();
        listen_for({&address, 1});
        if (pcap_setdirection(pcap_.get(), PCAP_D_IN) != 0 || pcap_setnonblock(pcap_.get(), 1, error.data()) != 0)
            fail(pcap_geterr(pcap_.get()));

        ifreq request{};
        name_.copy(request.ifr_name, sizeof request.ifr_name - 1);
        if (ioctl(descriptor(), SIOCGIFHWADDR, &request) != 0) fail(last_system_error());
        if (request.ifr_hwaddr.sa_family != ARPHRD_ETHER) fail("it is not an Ethernet interface");
        std::copy_n(request.ifr_hwaddr.sa_data, mac_.size(), mac_.begin());
    }

    void listen_for(std::span<const Gid> addresses) override {
        if (std::ranges::equal(addresses, addresses_)) return;
        addresses_.assign(addresses.begin(), addresses.end());
        set_filter(filter_for(addresses));
        // The interface has joined neither our groups nor those of solicitations, and its NIC may filter by VLAN.
        const auto needs_groups = [](const Gid& it) { return !it.is_ipv4() || it.is_multicast(); };
        if (vlan().id || std::ranges::any_of(addresses, needs_groups)) become_promiscuous();
    }

    Sending send(Bytes frame) override {
        if (pcap_inject(pcap_.get(), frame.data(), frame.size()) >= 0) return Sending::sent;
        if (errno == EAGAIN || errno == ENOBUFS) return Sending::full;
        if (errno == EMSGSIZE) fail(fmt::format("a frame of {} bytes needs a larger MTU", frame.size()));
        fail(pcap_geterr(pcap_.get()));
    }

    /// libpcap takes a system call for each. Its descriptor is a packet socket that is bound to the interface.
    std::size_t send_some(std::span<const Bytes> frames) override {
        std::array<iovec, most_at_once> parts{};
        std::array<mmsghdr, most_at_once> messages{};
        const std::size_t count = std::min(frames.size(), most_at_once);
        for (std::size_t at = 0; at < count; ++at) {
            parts[at] = {const_cast<Byte*>(frames[at].data()), frames[at].size()};
            messages[at].msg_hdr = {.msg_iov = &parts[at], .msg_iovlen = 1};
        }
        return static_cast<std::size_t>(
            std::max(sendmmsg(descriptor(), messages.data(), static_cast<unsigned>(count), 0), 0));
    }

    std::optional<Bytes> receive() override {
        pcap_pkthdr* header = nullptr;
        const u_char* data = nullptr;
        const int result = pcap_next_ex(pcap_.get(), &header, &data);
        if (result < 0) fail(pcap_geterr(pcap_.get()));
        return result == 0 ? std::nullopt : std::optional{Bytes{data, header->caplen}};
    }

    int descriptor() const override { return pcap_get_selectable_fd(pcap_.get()); }
    std::optional<Mac> own_mac() const override { return mac_; }

    std::optional<std::size_t> frame_limit() const override {
        ifreq request{};
        name_.copy(request.ifr_name, sizeof request.ifr_name - 1);
        if (ioctl(descriptor(), SIOCGIFMTU, &request) != 0) fail(last_system_error());
        return static_cast<std::size_t>(request.ifr_mtu) + ETHER_HDR_LEN;
    }

private:
    void activate() {
        const int result = pcap_activate(pcap_.get());
        if (result == PCAP_ERROR_PERM_DENIED || result == PCAP_ERROR_PROMISC_PERM_DENIED)
            fail("that needs the capability CAP_NET_RAW; run as root, or grant it with 'setcap cap_net_raw+ep'");
        if (result == PCAP_ERROR_IFACE_NOT_UP) fail("it is down");
        if (result < 0) fail(pcap_geterr(pcap_.get()));
    }

    /// That ends when the socket is closed.
    void become_promiscuous() {
        const packet_mreq request{.mr_ifindex = static_cast<int>(if_nametoindex(name_.c_str())),
                                  .mr_type = PACKET_MR_PROMISC};
        if (setsockopt(descriptor(), SOL_PACKET, PACKET_ADD_MEMBERSHIP, &request, sizeof request) != 0)
            fail(last_system_error());
    }

    void set_filter(const std::string& text) {
        bpf_program program{};
        if (pcap_compile(pcap_.get(), &program, text.c_str(), 1, PCAP_NETMASK_UNKNOWN) != 0)
            fail(pcap_geterr(pcap_.get()));
        const int result = pcap_setfilter(pcap_.get(), &program);
        pcap_freecode(&program);
        if (result != 0) fail(pcap_geterr(pcap_.get()));
    }

    [[noreturn]] void fail(std::string_view cause) const {
        throw SystemError{fmt::format("cannot use the interface {}: {}", name_, cause)};
    }

    std::string name_;
    std::unique_ptr<pcap_t, decltype(&pcap_close)> pcap_{nullptr, pcap_close};
    Mac mac_{};
    std::vector<Gid> addresses_;
};

}  // namespace

std::unique_ptr<Link> open_interface(const std::string& name, const Gid& address, const VlanChoice& vlan) {
    return std::make_unique<InterfaceLink>(name, address, vlan);
}

}  // namespace rdmascope::replay
