// The MADs other than CM: requests are paired with responses, resent, and carried by RMPP where they ask for it.
#pragma once

#include <map>
#include <set>

#include "engine/endpoint/mad/port.hpp"
#include "engine/endpoint/mad/rmpp.hpp"
#include "engine/endpoint/mad/routed_mad.hpp"

namespace rdmascope {

struct MadEvent {
    enum class Kind : std::uint8_t { request, response, timed_out, aborted };

    Kind kind = Kind::request;
    MadRoute route;
    ByteVector mad;  ///< whole; after a failure, only its headers
};

struct MadRetries {
    Duration timeout = std::chrono::seconds{2};
    std::uint32_t count = 3;
};

class MadLayer {
public:
    explicit MadLayer(const Port& port) : port_{port} {}

    /// Requests of this class become events. A Get or Set of any other is told that it is not supported.
    void serve(MadClass kind) { served_.insert(kind); }

    /// Takes a whole MAD, which goes in segments if its RMPP header is active. A request awaits its response.
    void send(const MadRoute& route, ByteVector mad, MadRetries retries = {});

    Disposition on_mad(Time now, const RoutedMad& received);
    void on_timer(Time now);
    std::optional<Time> next_deadline() const;

    std::optional<RoutedMad> poll_transmit(Time now);
    std::optional<MadEvent> poll_event() { return take_oldest(events_); }

private:
    /// A TID is unique only for one class and one initiator: two hosts may ask each other with the same.
    using Key = std::tuple<TransactionId, MadClass, Gid>;

    struct Sending {
        MadRoute route;
        Mad first{};
        std::optional<RmppSender> segments;
        MadRetries retries;
        std::uint32_t retries_left = 0;
        bool awaits_response = false;
        bool is_due = true;  ///< without RMPP: it is to be sent
        std::optional<Time> deadline;
    };

    struct Receiving {
        MadRoute route;
        Mad first{};
        RmppReceiver segments;
        Time deadline{};
    };

    Key key_of(const RoutedMad& message, bool is_ours) const;
    Disposition on_control(Time now, const Key& key, const RoutedMad& received, View<Rmpp> rmpp);
    Disposition on_segment(Time now, const Key& key, const RoutedMad& received);
    Disposition refuse(const RoutedMad& request);
    void deliver(const Key& key, const MadRoute& route, ByteVector mad);
    void give_up(const Key& key, MadEvent::Kind why, std::optional<RmppStatus> abort = {});

    const Port& port_;
    std::set<MadClass> served_;
    std::map<Key, Sending> sending_;
    std::map<Key, Receiving> receiving_;
    std::deque<RoutedMad> outbox_;
    std::deque<MadEvent> events_;
};

}  // namespace rdmascope
