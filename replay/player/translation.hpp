// The two-way map between the plan's values and the live ones.
#pragma once

#include "engine/wire/packet.hpp"
#include "replay/plan/plan.hpp"
#include "replay/target/target.hpp"

namespace rdmascope::replay {

/// A live packet in the plan's terms.
struct Arrival {
    ChannelId channel{};
    Body body;
    RelativePsn psn = 0;
};

class Translation {
public:
    Translation(const Plan& plan, const Hosts& hosts);

    Command to_live(Command command) const;
    void learn(const Command& command, const Done& done);

    /// A sealed frame, with the step's faults. Nothing for a reply to a CM message that never came.
    std::optional<ByteVector> to_live(ChannelId channel, const Transmit& transmit);

    /// Nothing if the packet is for none of the channels.
    std::optional<Arrival> from_live(const Packet& packet);

private:
    struct Sequence {
        Psn start;
        RelativePsn latest = 0;

        RelativePsn unwrap(Psn psn) const { return latest + (psn - (start + latest)); }
    };

    struct Live {
        Qpn peer_qp{};
        Sequence our_requests;
        Sequence peer_requests;
        RelativePsn datagrams = 0;
        CommunicationId peer_id{};
        std::optional<TransactionId> req_tid;  ///< of the peer's, as is the next
        std::optional<TransactionId> dreq_tid;
    };

    bool translate_cm(ChannelId channel, const CmMessage& message, MutableBytes mad);
    void readdress(MutableBytes gid_field) const;
    void readdress_private_data(ServiceId service, MutableBytes private_data) const;
    ByteVector seal(ChannelId channel, const Transmit& transmit, Bytes transport);
    std::optional<ChannelId> learn_cm(const CmMessage& message);

    const Plan& plan_;
    Hosts hosts_;
    std::vector<Live> channels_;
    std::map<Qpn, ChannelId> by_our_qp_;
    std::map<Qpn, ChannelId> by_peer_qp_;
    std::map<RegionId, MemoryRange> regions_;
    std::uint16_t next_ip_identification_ = 1;
};

}  // namespace rdmascope::replay
