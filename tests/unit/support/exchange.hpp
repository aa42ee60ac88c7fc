// A device with one QP, and the test as its peer.
#pragma once

#include "engine/endpoint/device.hpp"
#include "replay/plan/body.hpp"
#include "tests/unit/support/packets.hpp"

namespace rdmascope::test {

inline constexpr Access all_rights =
    Access::local_write | Access::remote_write | Access::remote_read | Access::remote_atomic | Access::flush;

using Lines = std::vector<std::string>;

inline Port server_port(std::vector<GidEntry> gids = {{server}}) {
    return {.mac = server_mac, .gids = GidTable{std::move(gids)}};
}

struct Exchange {
    static constexpr Psn first_psn{0xFFFFFF};

    explicit Exchange(const QpConfig& config = {}, QpPath path = {}, Framing over = Framing::roce_v2_ipv4)
        : envelope{envelope_for(over)},
          device{server_port({{envelope.destination, over == Framing::roce_v1 ? GidType::roce_v1 : GidType::roce_v2}}),
                 1},
          qp{device.create_qp(config, completion_queue, completion_queue)} {
        path.route = {0, envelope.source, client_mac};
        path.remote_qp = Qpn{0x100};
        path.receive_psn = path.send_psn = first_psn;
        path.mtu = PathMtu::mtu1024;
        qp.connect(path);
    }

    MemoryRange range(std::uint64_t offset, std::uint64_t length) const {
        return {region.address + offset, region.key, length};
    }
    ByteVector memory(std::uint64_t offset, std::size_t length) {
        return device.memory().find(region, Access::none)->read(region.address + offset, length);
    }
    void fill(std::uint64_t offset, Bytes data) {
        device.memory().find(region, Access::none)->write(region.address + offset, data);
    }

    /// Aims a request at our region, keeping its length.
    Draft aimed(const Draft& draft, std::uint64_t offset = 0) const {
        return draft.at(region.address + offset, region.key, draft.headers.length);
    }

    void post_receive(std::uint64_t length = 4096) {
        ASSERT_EQ(qp.post_receive(std::array{ReceiveRequest{0, range(0, length)}}), PostResult::posted);
    }

    Lines post(const SendRequest& request) {
        EXPECT_EQ(device.post_send(qp, std::array{request}), PostResult::posted);
        return output();
    }

    Lines post(Operation operation, std::uint64_t length) {
        return post({.operation = operation, .local = range(0, length), .remote_address = 0x1000});
    }

    /// What the device sends in reply.
    Lines inject(const Draft& draft) {
        disposition = device.on_frame(now, build_frame(envelope, draft.transport(qp.qpn(), first_psn), draft.faults));
        return output();
    }

    Lines after(Duration wait) {
        device.on_timer(now += wait);
        return output();
    }

    Lines output() {
        Lines lines;
        while (const auto frame = device.poll_transmit(now)) {
            const Packet packet = decode(LinkType::ethernet, *frame).value();
            EXPECT_FALSE(packet.faults.any());
            sent.emplace_back(to_vector(packet.transport()));
            lines.push_back(describe(sent.back(), packet.psn - first_psn));
        }
        return lines;
    }

    /// Such as "success 64".
    Lines completions() {
        Lines lines;
        while (!completion_queue.empty()) {
            completion = completion_queue.pop();
            lines.push_back(std::string{to_string(completion.status)} + (completion.status == CompletionStatus::success
                                                                             ? " " + std::to_string(completion.length)
                                                                             : ""));
        }
        return lines;
    }

    Envelope envelope;
    Device device;
    CompletionQueue& completion_queue = device.create_completion_queue(15);
    QueuePair& qp;
    MemoryRange region = device.memory().register_region(8192, all_rights);
    Time now{};
    Disposition disposition = Disposition::accepted;
    Completion completion;  ///< the last that completions() saw
    std::vector<replay::Body> sent;
};

}  // namespace rdmascope::test
