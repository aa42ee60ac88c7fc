// The built-in endpoint as a peer that anybody may talk to. Frames and time go in; frames and a log come out.
#pragma once

#include "engine/endpoint/device.hpp"
#include "engine/wire/frame.hpp"
#include "replay/verbs/target.hpp"

namespace rdmascope::replay {

/// QPs that need no CM. Each takes the sender of its first packet as its peer.
struct FixedQps {
    std::vector<Qpn> qpns;
    std::vector<Qpn> peer_qpns;  ///< one for each; none for UD
    Service service = Service::rc;
    Psn receive_psn;
    Psn send_psn;
    PathMtu mtu = PathMtu::mtu1024;
    QKey qkey{0x11111111};
};

struct ServeOptions {
    Host host;
    std::optional<std::uint16_t> port;  ///< of rdma_cm; without it, every service is accepted
    FixedQps fixed;
    PKey pkey = default_pkey;
    MemoryRange region{.address = 0x10000, .key = MemoryKey{0x1234}, .length = 16 << 20};
    std::uint32_t receive_size = 1 << 20;
    bool sinks = false;  ///< messages are not echoed

    // For a client that waits to be spoken to, or to be sent away.
    std::uint32_t greetings = 0;
    std::uint32_t greeting_size = 64;
    std::optional<std::uint64_t> disconnect_after;
};

struct LogEntry {
    enum class Kind : std::uint8_t { connection, message, refusal, link };

    Kind kind = Kind::connection;
    Time time{};
    std::optional<Qpn> qpn;
    std::string text;
};

struct ServeTotals {
    std::uint64_t received = 0;
    std::uint64_t refused = 0;
    std::uint64_t connections = 0;
    std::uint64_t messages = 0;
};

class Server {
public:
    /// Throws if a fixed QPN cannot be had.
    Server(ServeOptions options, std::uint32_t seed);

    void on_frame(Time now, Bytes frame);
    void on_timer(Time now);
    std::optional<ByteVector> poll_transmit(Time now);
    std::optional<Time> next_deadline() const { return device_.next_deadline(); }

    std::optional<LogEntry> poll_log() { return take_oldest(log_); }
    const ServeTotals& totals() const { return totals_; }

private:
    struct Client {
        QueuePair* qp = nullptr;
        MemoryRange slots;                  ///< a receive each, from which its message is echoed
        std::optional<CommunicationId> id;  ///< nothing for a QP that is ours for good
        std::uint32_t greetings_left = 0;
        std::uint32_t sends_under_way = 0;
        std::uint64_t messages = 0;
        bool is_over = false;
    };

    Client& add_client(Service service, std::optional<Qpn> qpn, QKey qkey = {});
    void connect_fixed(const Packet& packet);
    void greet(Client& client);
    void post_receive(const Client& client, std::uint64_t slot);
    void post_send(Client& client, const SendRequest& request);
    void do_work();
    void on_event(const CmEvent& event);
    void on_request(const CmEvent& event);
    void on_event(const MadEvent& event);
    void on_completion(const Completion& completion);
    void on_message(Client& client, const Completion& completion);
    void settle(Qpn qpn);
    void log(LogEntry::Kind kind, std::optional<Qpn> qpn, std::string text);

    ServeOptions options_;
    Device device_;
    CompletionQueue& completions_;
    MemoryRange greeting_;
    std::map<Qpn, Client> clients_;
    std::optional<Qpn> datagram_qp_;  ///< that SIDR names
    std::set<Qpn> unsettled_;         ///< to look at once their packets are out
    Route latest_sender_;
    Time now_{};
    std::deque<LogEntry> log_;
    ServeTotals totals_;
};

}  // namespace rdmascope::replay
