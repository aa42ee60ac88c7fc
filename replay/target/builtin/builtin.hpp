// The application that drives the engine's own device.
#pragma once

#include "engine/endpoint/device.hpp"
#include "replay/target/builtin/work_buffers.hpp"
#include "replay/verbs/answers.hpp"
#include "replay/verbs/target.hpp"

namespace rdmascope::replay {

/// The address lies behind an empty and an unreadable entry, as on a host whose addresses have changed.
Port port_for(const Host& host, std::vector<PKey> pkeys);

class BuiltinTarget final : public Target {
public:
    BuiltinTarget(const Hosts& hosts, Port port, std::uint32_t seed);
    BuiltinTarget(const Hosts& hosts, std::vector<PKey> pkeys, std::uint32_t seed)
        : BuiltinTarget{hosts, port_for(hosts.peer, std::move(pkeys)), seed} {}

    void submit(const Command& command) override;
    std::optional<Report> poll() override;
    void prefetch_channel(ChannelId channel) const override;

    /// The caller carries its frames and keeps its time.
    Device& device() { return device_; }

private:
    struct ChannelQp {
        QueuePair* qp = nullptr;
        SharedReceiveQueue* srq = nullptr;
        bool is_exact = false;
        std::optional<CommunicationId> connection;
    };

    Done run(const CreateQp& command);
    Done run(const ConnectQp& command);
    Done run(const Listen& command);
    Done run(const Connect& command);
    Done run(const AnswerRequest& command);
    Done run(const Disconnect& command);
    Done run(const RegisterRegion& command);
    Done run(const WriteMemory& command);
    Done run(const ReadMemory& command);
    Done run(const PostReceive& command);
    Done run(const PostSend& command);
    Done run(const SendMad& command);
    Done run(const AnswerMad& command);
    Done run(const QueryQp& command);
    static Done run(const Sync& /*command*/) { return {}; }
    static Done run(const CreateDomain& /*command*/) { return {}; }
    Done run(const CreateCq& command);
    Done run(const PollCq& command);
    Done run(const CreateSrq& command);
    Done run(const ArmSrq& command);
    Done run(const CancelConnect& command);

    void on_event(const CmEvent& event);
    void on_event(const MadEvent& event);
    Region* find(RegionId region, std::uint64_t offset, std::uint64_t length);
    Route route_to(const RemoteHost& host) const;
    QueuePair& qp_of(ChannelId channel) const { return *qps_.at(channel).qp; }
    Completed finish_work(Completion completion);
    std::optional<CommunicationId> connection_of(ChannelId channel) const;
    void add_connection(ChannelId channel, CommunicationId id);

    Device device_;
    Route route_;  ///< to the first client
    ByGid<Mac> client_macs_;
    CompletionQueue& completions_;
    WorkBuffers work_{device_.memory()};
    std::deque<Report> reports_;
    DenseMap<ChannelId, ChannelQp> qps_;
    DenseMap<Qpn, ChannelId> qp_channels_;
    std::map<CqId, CompletionQueue*> cqs_;
    std::map<SrqId, SharedReceiveQueue*> srqs_;
    std::vector<ChannelId> event_sources_;  ///< the QPs that have a CQ or an SRQ of the script's
    std::unordered_map<CommunicationId, ChannelId> channels_;
    std::map<std::pair<Gid, TransactionId>, ChannelId> transactions_;  ///< that it has begun, by client
    Answers answers_;
    std::unordered_map<RegionId, MemoryRange> regions_;
    std::vector<SendRequest> batch_;  ///< kept for its memory
};

}  // namespace rdmascope::replay
