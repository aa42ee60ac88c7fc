#include "replay/target/lab/workload/rmpp.hpp"

#include <arpa/inet.h>
#include <infiniband/umad.h>
#include <infiniband/umad_types.h>

#include <algorithm>
#include <cstring>
#include <iostream>
#include <numeric>
#include <vector>

#include "replay/target/lab/workload/connection.hpp"

namespace workload {
namespace {

constexpr std::uint8_t vendor_class = UMAD_CLASS_VENDOR_RANGE2_START;
constexpr std::uint32_t oui = 0x020000;  ///< locally administered
constexpr std::uint16_t attribute = 0x42;
constexpr std::uint64_t shared_tid = 7;  ///< the kernel fills in the upper half, alike on guests that are alike
constexpr std::size_t header_size = offsetof(umad_vendor_packet, data);
constexpr std::size_t servers_answer = 2321;
constexpr std::size_t clients_answer = 1160;
constexpr int timeout_ms = 2000;
constexpr int patience_ms = 30'000;

ibv_gid gid_of(const std::string& address) {
    ibv_gid gid{};
    const std::string as_ipv6 = address.find(':') == std::string::npos ? "::ffff:" + address : address;
    if (inet_pton(AF_INET6, as_ipv6.c_str(), gid.raw) != 1) throw std::runtime_error{address + " is not an address"};
    return gid;
}

std::uint8_t index_of(const ibv_gid& gid) {
    const Handle<ibv_context*, rdma_free_devices> devices{made(rdma_get_devices(nullptr), "rdma_get_devices")};
    ibv_gid entry{};
    for (std::uint8_t index = 0; index < UINT8_MAX && ibv_query_gid(*devices, 1, index, &entry) == 0; ++index) {
        if (std::ranges::equal(entry.raw, gid.raw)) return index;
    }
    throw std::runtime_error{"the first port does not have our own address"};
}

class MadPort {
public:
    struct Received {
        umad_hdr header;
        std::size_t data_size;
        bool has_timed_out;  ///< it is our own MAD, come back
    };

    MadPort(const ibv_gid& own, const ibv_gid& peer)
        : path_{.qpn = htobe32(1),
                .qkey = htobe32(UMAD_QKEY),
                .grh_present = 1,
                .gid_index = index_of(own),
                .hop_limit = 64},
          descriptor_{umad_open_port(nullptr, 0)} {
        check(std::max(-descriptor_, 0), "umad_open_port");
        std::ranges::copy(peer.raw, path_.gid);
        umad_reg_attr wanted{.mgmt_class = vendor_class,
                             .mgmt_class_version = 1,
                             .method_mask = {1U << UMAD_METHOD_GET},
                             .oui = oui,
                             .rmpp_version = UMAD_RMPP_VERSION};
        check(umad_register2(descriptor_, &wanted, &agent_), "umad_register2");
    }
    MadPort(const MadPort&) = delete;
    MadPort& operator=(const MadPort&) = delete;
    ~MadPort() { umad_close_port(descriptor_); }

    void ask() const { send(UMAD_METHOD_GET, htobe64(shared_tid), sizeof umad_vendor_packet::data); }
    void answer(const umad_hdr& request, std::size_t size) const { send(UMAD_METHOD_GET_RESP, request.tid, size); }

    Received receive() const {
        int length = header_size + servers_answer;
        std::vector<std::uint8_t> message(umad_size() + static_cast<std::size_t>(length));
        check(std::max(-umad_recv(descriptor_, message.data(), &length, patience_ms), 0), "umad_recv");
        Received received{
            .data_size = std::max<std::size_t>(static_cast<std::size_t>(length), header_size) - header_size,
            .has_timed_out = umad_status(message.data()) != 0};
        std::memcpy(&received.header, umad_get_mad(message.data()), sizeof received.header);
        return received;
    }

private:
    void send(std::uint8_t method, std::uint64_t tid, std::size_t data_size) const {
        const bool is_request = method == UMAD_METHOD_GET;
        umad_vendor_packet head{.mad_hdr = {.base_version = UMAD_BASE_VERSION,
                                            .mgmt_class = vendor_class,
                                            .class_version = 1,
                                            .method = method,
                                            .tid = tid,
                                            .attr_id = htobe16(attribute)},
                                .oui = {oui >> 16}};
        if (!is_request) head.rmpp_hdr = {.rmpp_version = UMAD_RMPP_VERSION, .rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE};

        std::vector<std::uint8_t> message(umad_size() + header_size + data_size);
        *umad_get_mad_addr(message.data()) = path_;
        std::memcpy(umad_get_mad(message.data()), &head, header_size);
        const auto data = std::span{message}.last(data_size);
        std::iota(data.begin(), data.end(), std::uint8_t{0});
        // To the kernel, a timeout says that a response is awaited.
        check(-umad_send(descriptor_, static_cast<int>(agent_), message.data(),
                         static_cast<int>(header_size + data_size), is_request ? timeout_ms : 0, 2),
              "umad_send");
    }

    ib_mad_addr_t path_;
    int descriptor_;
    std::uint32_t agent_ = 0;
};

}  // namespace

void exchange_mads(const char* own, const char* peer, bool is_client) {
    const MadPort port{gid_of(own), gid_of(peer)};
    // A listener is how the lab knows that a server is ready.
    const Endpoint sign_of_life = is_client ? nullptr : listen_for_clients();

    // Both ask before either answers, so the two transactions are open together.
    if (is_client) port.ask();
    const MadPort::Received request = port.receive();
    if (request.has_timed_out) throw std::runtime_error{"the server does not ask"};
    if (!is_client) port.ask();
    port.answer(request.header, is_client ? clients_answer : servers_answer);

    MadPort::Received news = port.receive();
    while ((news.header.method == UMAD_METHOD_GET) != news.has_timed_out) news = port.receive();
    if (news.has_timed_out) throw std::runtime_error{"the request has timed out"};
    std::cout << "the answer has " << news.data_size << " bytes\n";

    // Closing the port would cancel what is left of our own answer.
    sleep(1);
}

}  // namespace workload
