// The operations of one connection that await their replies, and the RDMA READs and WRITEs that belong to them.
#pragma once

#include <map>

#include "engine/analysis/flow/flow.hpp"
#include "engine/analysis/protocols/send_assembler.hpp"
#include "engine/analysis/protocols/server_clock.hpp"

namespace rdmascope::protocols {

struct OpenOperation {
    Call call;
    SendTrace request;
    std::optional<std::uint32_t> depth;
    ServerClock clock;
    bool was_acknowledged = false;
    std::uint32_t open_reads = 0;

    // The starts of the parts of its messages that travel by RDMA.
    ByteVector fetched;
    ByteVector written;

    std::optional<RelativePsn> reply_from;   ///< the server's next PSN when the request passed, if that was known
    std::optional<RelativePsn> written_end;  ///< the server's PSN after its latest WRITE for this operation
};

/// When the sender of a message learns that it has arrived. `response` acknowledges the message's last PSN.
Delivery delivery_of(const SendTrace& message, const Flow& sender, const Response& response);

/// Without an ACK of its own, a message takes the shortest round trip so far. Nothing if there was none.
std::optional<Delivery> assumed_delivery_of(const SendTrace& message, const Flow& sender);

/// The PSN after those that a response to this flow acknowledges.
RelativePsn acknowledged_end(const Flow& requester, const Response& response);

class OpenOperations {
public:
    explicit OpenOperations(const Flow& client) : client_{client} {}

    std::size_t size() const { return operations_.size(); }
    OpenOperation& oldest() { return operations_.begin()->second.operation; }

    /// Null if an operation has this PSN already.
    OpenOperation* add(Call call, const SendTrace& request);
    OpenOperation take(const OpenOperation& operation);

    /// The oldest operation with this tag, or null.
    OpenOperation* find(Tag tag);

    /// Whether a later operation has the same tag, and a reply that passes now is rather for that one.
    bool is_superseded(const OpenOperation& operation) const;

    /// A further packet of a request.
    void extend(RelativePsn psn, Time time, bool is_last);

    /// The first packet of an RDMA READ or WRITE of the server, or a later packet of a WRITE. Returns the
    /// operation if the packet begins a transfer for one.
    const OpenOperation* on_transfer(const Packet& packet, Time sent, RelativePsn psn, bool is_retransmission);
    void on_server_response(const Response& response);
    void on_client_response(const Packet& packet, const Response& response);

    /// Starts the operation's clock, if its ACK has not done that.
    void assume_arrival(OpenOperation& operation) const;

    /// A message of the server has passed that could not be read, so it may have been a reply.
    void note_unread_reply(FrameNumber frame);

    /// Whether the operation's reply may have passed without being seen or read.
    bool may_lack_reply(const OpenOperation& operation) const;

private:
    using Tags = std::multimap<Tag, RelativePsn>;

    struct Entry {
        OpenOperation operation;
        Tags::iterator tag;
        std::optional<std::uint64_t> counted_in;  ///< the period whose depth it is part of
    };

    struct Owned {
        RelativePsn owner = 0;
        Region region;
    };

    struct Transfer {
        RelativePsn owner = 0;
        std::uint32_t length = 0;
        bool is_read = false;
        std::optional<Time> latest_response;

        // These are for a part of a message.
        std::optional<std::uint64_t> next_offset;
        RelativePsn next_psn = 0;
    };

    OpenOperation* operation_at(RelativePsn psn);
    std::optional<Owned> owner_of(View<Reth> reth) const;
    const OpenOperation* begin_transfer(const Packet& packet, View<Reth> reth, Time sent, RelativePsn psn,
                                        bool is_retransmission);
    void add_data(const Packet& packet, RelativePsn psn, bool is_read);
    void end_oldest_transfer(std::optional<Time> time);
    RelativePsn end_of(RelativePsn psn, const Transfer& transfer) const;
    void restart_depth();

    const Flow& client_;
    std::map<RelativePsn, Entry> operations_;  ///< by the first PSN of the request
    Tags tags_;
    std::map<std::pair<MemoryKey, std::uint64_t>, Owned> regions_;
    std::map<RelativePsn, Transfer> transfers_;  ///< by the server's first PSN
    FrameNumber unread_reply_ = 0;
    Time latest_rnr_nak_ = Time::min();

    // An operation whose reply the capture has missed would count for ever. So the count starts again whenever that
    // may have happened.
    std::uint32_t depth_ = 0;
    std::uint64_t period_ = 0;
    std::uint64_t missing_psns_ = 0;
};

}  // namespace rdmascope::protocols
