// A soft-RDMA device with one Ethernet port. Frames and time go in; frames, completions and events come out.
#pragma once

#include <memory>

#include "engine/base/dense_map.hpp"
#include "engine/endpoint/cm/connection_manager.hpp"
#include "engine/endpoint/mad/mad_layer.hpp"

namespace rdmascope {

class Device {
public:
    /// The seed decides its QPNs, keys, PSNs and communication IDs.
    Device(Port port, std::uint32_t seed);
    Device(const Device&) = delete;
    Device& operator=(const Device&) = delete;

    const Port& port() const { return port_; }
    Memory& memory() { return memory_; }
    ConnectionManager& cm() { return cm_; }
    MadLayer& mads() { return mads_; }
    Psn choose_psn() { return Psn{random_()}; }

    /// It lasts as long as the device.
    CompletionQueue& create_completion_queue(std::uint32_t entries);

    /// It lasts as long as the device.
    SharedReceiveQueue& create_srq(std::uint32_t depth, ProtectionDomain domain = {});

    /// Throws if the QPN that is asked for is reserved or taken.
    QueuePair& create_qp(const QpConfig& config, CompletionQueue& send_completions,
                         CompletionQueue& receive_completions, std::optional<Qpn> wanted = {},
                         SharedReceiveQueue* srq = nullptr);

    /// CM must have forgotten it.
    void destroy_qp(Qpn qpn);

    /// The UD QP gets a copy of each packet for that multicast group, other than those of this device.
    void attach(const QueuePair& qp, const Gid& group);

    /// Send through this, not through the QP, so that the device knows which QPs have work.
    [[nodiscard]] PostResult post_send(QueuePair& qp, std::span<const SendRequest> batch);

    Disposition on_frame(Time now, Bytes frame);
    void on_timer(Time now);

    /// The next Ethernet frame to send. QPs take turns, a packet each.
    [[nodiscard]] std::optional<ByteVector> poll_transmit(Time now);

    /// Ask again after any other call.
    std::optional<Time> next_deadline() const;

private:
    struct Resident {
        QueuePair qp;
        bool has_turn = false;
        bool is_timed = false;

        template <typename... Arguments>
        explicit Resident(Qpn qpn, Arguments&... arguments) : qp{qpn, arguments...} {}
    };

    Disposition deliver(Time now, const Packet& packet, const Route& back);
    Disposition deliver_to_group(Time now, const Packet& packet, const std::vector<Resident*>& members);
    Disposition deliver_mad(Time now, const Packet& packet, const Route& back);
    Qpn choose_qpn();
    std::optional<RoutedMad> next_mad(Time now);
    void wake(Resident& resident);
    void watch_timer(Resident& resident);
    std::optional<ByteVector> frame_for(const Outgoing& packet, Qpn source_qp);

    Port port_;
    std::mt19937 random_;
    Memory memory_;
    ConnectionManager cm_;
    MadLayer mads_{port_};
    std::deque<CompletionQueue> completion_queues_;
    std::deque<SharedReceiveQueue> srqs_;
    DenseMap<Qpn, std::unique_ptr<Resident>> qps_;
    std::deque<Resident*> turns_;   ///< QPs that may have something to send
    std::vector<Resident*> timed_;  ///< QPs whose timer may be running
    std::map<Gid, std::vector<Resident*>> groups_;
    std::uint32_t next_qpn_;
    Psn next_management_psn_;
    std::uint16_t next_ip_identification_ = 1;
};

}  // namespace rdmascope
