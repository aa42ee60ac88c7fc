// Follows CM attempts by their communication IDs, and tells the flow tracker what they agree on.
#pragma once

#include <map>

#include "engine/analysis/flow_tracker.hpp"

namespace rdmascope {

class CmTracker {
public:
    CmTracker(ConnectionTable& table, FlowTracker& flows, FindingQueue& findings, Sink& sink)
        : table_{table}, flows_{flows}, findings_{findings}, sink_{sink} {}

    Owner follow(const Observed& on, const CmMessage& message, bool damaged, std::vector<Finding>& out);
    void finish();

private:
    /// The last message that one end sent.
    struct Sent {
        FrameNumber frame = 0;
        CmKind kind{};
        bool damaged = false;
    };

    struct Attempt {
        Connection* connection = nullptr;
        std::array<Sent, 2> last;
        std::optional<Qpn> requester_qp;
        std::optional<PathMtu> mtu;
        std::optional<PKey> pkey;
        std::optional<RejectReason> reason_due;
        Time requested_at{};
        std::uint32_t requests = 0;
        bool is_closed = false;
    };

    struct End {
        Attempt* attempt = nullptr;
        std::size_t index = 0;  ///< 0 is the active side
    };

    /// An ID, the host that chose it, and that host's peer.
    using Key = std::tuple<CommunicationId, Address, Address>;

    End find_sender(const Observed& on, const CmMessage& message);
    End begin(const Observed& on, const CmMessage& message);
    void link(const End& sender, const Observed& on, CmKind kind);
    void apply(const End& sender, const Observed& on, const CmMessage& message, std::vector<Finding>& out);
    void reject(const End& sender, const Observed& on, const CmMessage& message, std::vector<Finding>& out);
    void announce(const End& sender, std::optional<Qpn> qpn, std::optional<Psn> psn, FrameNumber frame);

    ConnectionTable& table_;
    FlowTracker& flows_;
    FindingQueue& findings_;
    Sink& sink_;
    std::deque<Attempt> attempts_;
    std::map<Key, End> ends_;
};

}  // namespace rdmascope
