// The CM state machine: connect, accept, reject and disconnect. MADs in, MADs and events out.
#pragma once

#include <deque>
#include <map>
#include <random>

#include "engine/management/port.hpp"
#include "engine/transport/queue_pair.hpp"
#include "engine/wire/cm.hpp"

namespace rdmascope {

struct ListenOptions {
    /// Whether a REQ may name an alternate path. The endpoint never migrates, and says so in its REP.
    /// Linux on RoCE rejects every such REQ instead.
    bool tolerates_alternate_path = true;
};

/// What an application says when it connects or accepts.
struct ConnectOptions {
    std::uint8_t responder_resources = 16;
    std::uint8_t initiator_depth = 16;
    std::uint8_t rnr_retry_count = most_retries;
    ByteVector private_data;

    // The REQ fixes these for both sides.
    PathMtu mtu = PathMtu::mtu1024;
    std::uint8_t retry_count = most_retries;
    std::uint8_t ack_timeout = 14;
};

struct CmEvent {
    enum class Kind : std::uint8_t { requested, established, rejected, disconnected };

    Kind kind = Kind::requested;
    CommunicationId id{};
    std::optional<Qpn> qpn;  ///< ours, once there is one
    Qpn remote_qp{};
    std::optional<RejectReason> reason;
    ByteVector private_data;
};

/// A CM message and the way that it came or must go.
struct RoutedMad {
    Route route;
    PKey pkey = default_pkey;
    Mad mad{};
};

class ConnectionManager {
public:
    ConnectionManager(const Port& port, std::uint32_t seed)
        : port_{port}, random_{seed}, next_id_{static_cast<std::uint32_t>(random_() >> 1) + 1} {}

    void listen(ServiceId service, ListenOptions options = {}) { listeners_[service] = options; }
    void stop_listening(ServiceId service) { listeners_.erase(service); }

    /// The QP must outlive the connection, as must one given to accept().
    CommunicationId connect(QueuePair& qp, const Route& route, ServiceId service, const ConnectOptions& options);

    /// These two answer a `requested` event. They return false if that request is no longer open.
    bool accept(CommunicationId id, QueuePair& qp, const ConnectOptions& options);
    bool reject(CommunicationId id, RejectReason reason, Bytes private_data = {});

    /// Does nothing unless the connection is up.
    void disconnect(CommunicationId id);

    Disposition on_mad(const RoutedMad& received);
    std::optional<RoutedMad> poll_transmit();
    std::optional<CmEvent> poll_event();

private:
    enum class State : std::uint8_t { req_sent, req_received, rep_sent, established, dreq_sent, rejected, closed };

    struct Connection {
        CommunicationId id{};
        CommunicationId remote_id{};
        State state = State::closed;
        bool is_passive = false;
        TransactionId tid{};
        Service service = Service::rc;
        QueuePair* qp = nullptr;
        QpPath path;
        std::uint64_t remote_guid = 0;
        bool has_alternate_path = false;
        RoutedMad last_sent;  ///< its route and P_Key serve every message
    };

    struct Fault {
        RejectReason reason;
        ByteVector information;
    };

    Connection& add_connection(const Route& route, PKey pkey);
    Connection* find(CommunicationId id, State state);
    void on_req(const RoutedMad& received, const CmMessage& message, View<CmReq> req);
    std::optional<Fault> first_fault(const RoutedMad& received, const CmMessage& message, View<CmReq> req) const;
    Disposition on_reply(Connection& connection, const CmMessage& message);
    void on_rep(Connection& connection, const CmMessage& message, View<CmRep> rep);
    void end(Connection& connection, State state, CmEvent event);
    void report(const Connection& connection, CmEvent event);
    void send(Connection& connection, const Mad& mad);
    void send_rej(Connection& connection, const Fault& fault, Bytes private_data);

    const Port& port_;
    std::mt19937 random_;
    std::uint32_t next_id_;
    std::map<ServiceId, ListenOptions> listeners_;
    std::map<CommunicationId, Connection> connections_;
    std::deque<RoutedMad> outbox_;
    std::deque<CmEvent> events_;
};

}  // namespace rdmascope
