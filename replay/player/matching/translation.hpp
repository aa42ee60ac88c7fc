// The two-way map between the plan's values and the live ones.
#pragma once

#include "engine/base/dense_map.hpp"
#include "engine/base/prefetch.hpp"
#include "engine/wire/packet.hpp"
#include "replay/plan/plan.hpp"
#include "replay/verbs/target.hpp"

namespace rdmascope::replay {

/// A live packet in the plan's terms.
struct Arrival {
    ChannelId channel{};
    Body body;
    RelativePsn psn = 0;
    Party party;
};

/// One run of a plan, of several with --loop. A peer's CM takes a connection for stale if it has seen its IDs before.
struct Round {
    std::uint32_t number = 0;
    std::uint32_t salt = 0;
    bool skips_side_channels = false;  ///< the peer did not open them in an earlier round
};

class Translation {
public:
    Translation(const Plan& plan, const Hosts& hosts, Round round);

    /// With the live addresses. Nothing for a command that has data but no address, which is not worth a copy.
    std::optional<Command> readdressed(const Command& planned) const;
    void learn(const Command& command, const Done& done);

    /// Reads keys and addresses from the live packet, where the recorded one had them.
    void learn(std::span<const Advert> adverts, const Body& live);

    /// For a value that the peer has told on a side channel.
    void learn(const PeerValue& value, std::uint64_t number);

    /// Builds a sealed frame with the step's faults at the start of `room`, whose size comes from
    /// FrameBuilder::room_for(). Nothing for a reply to a CM message that never came.
    std::optional<Bytes> to_live(ChannelId channel, const Transmit& transmit, MutableBytes room);

    void prefetch_channel(ChannelId channel) const { prefetch(&channels_[raw(channel)], sizeof(Live)); }

    ByteVector drep_for(const Body& dreq, ClientId client);

    /// For a packet of the peer.
    Party party_at(const Gid& destination) const;
    Party party_of(const Packet& packet) const { return party_at(packet.destination.gid().value_or(Gid{})); }

    /// Nothing if the packet is for none of the channels.
    std::optional<Arrival> from_live(const Packet& packet);

private:
    struct Sequence {
        Psn start;
        RelativePsn latest = 0;

        RelativePsn unwrap(Psn psn) const { return unwrap_psn(psn, latest, start + latest); }
    };

    struct Live {
        Qpn our_qp{};
        Qpn peer_qp{};
        bool is_bound = false;  ///< that QP is known to be the channel's
        Sequence our_requests;
        Sequence peer_requests;
        RelativePsn datagrams = 0;
        std::optional<std::pair<PKey, PKey>> pkey;  ///< the plan's, and what the peer has in its place
        std::optional<std::uint16_t> cm_port;       ///< on which the peer listens in place of the recorded port
        CommunicationId peer_id{};
        std::optional<TransactionId> req_tid;  ///< of the peer's request, as is the next
        std::optional<TransactionId> dreq_tid;

        PKey translate(PKey planned) const {
            return pkey && pkeys_match(planned, pkey->first) ? pkey->second : planned;
        }
    };

    void bind(ChannelId channel, Qpn peer_qp);
    MemoryRange& edit_region(RegionId id);
    const MemoryRange* find_region(RegionId id) const;
    void point_at_memory(const Transmit& transmit, MutableBytes transport) const;
    bool translate(ChannelId channel, const Transmit& transmit, MutableBytes transport);
    Envelope envelope_for(const Transmit& transmit, std::uint16_t source_port) const;
    std::optional<ChannelId> channel_of_datagram(const Headers& headers, ClientId client);
    std::optional<ChannelId> channel_of_mad(View<MadHeader> header, ClientId client);

    /// The first channel of that client that meets the test.
    template <typename Test>
    std::optional<ChannelId> find_channel(ClientId client, Test test) const {
        for (const ChannelId id : by_client_.at(raw(client))) {
            if (test(plan_.channels[raw(id)], channels_[raw(id)])) return id;
        }
        return std::nullopt;
    }

    // These are in translation_cm.cpp.
    bool translate_cm(ChannelId channel, const CmMessage& message, MutableBytes mad);
    void readdress_cm(const CmMessage& message, MutableBytes mad) const;
    void readdress_header(MutableBytes rdma_cm_header) const;
    Gid readdress(const Gid& planned) const;
    std::optional<ChannelId> channel_of_request(const CmMessage& message, ClientId client) const;
    std::optional<ChannelId> learn_cm(const CmMessage& message, ClientId client);

    const Plan& plan_;
    Hosts hosts_;
    std::uint32_t salt_;
    std::vector<Live> channels_;
    ByGid<Gid> live_addresses_;                      ///< by the planned ones
    ByGid<Party> parties_;                           ///< by live address, without client 0
    std::vector<std::vector<ChannelId>> by_client_;  ///< ascending
    DenseMap<std::uint64_t, ChannelId> by_our_qp_;   ///< the keys come from key_of()
    std::map<Qpn, ChannelId> by_peer_qp_;
    std::map<CommunicationId, ChannelId> by_peer_id_;  ///< of the peer's requests
    std::vector<std::optional<MemoryRange>> regions_;  ///< by ID, as far as the peer has named them
    std::uint16_t next_ip_identification_;
};

}  // namespace rdmascope::replay
