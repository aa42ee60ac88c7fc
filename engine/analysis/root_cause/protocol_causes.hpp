// The root causes that the protocols on top of RDMA report.
#pragma once

#include <map>
#include <set>

#include "engine/analysis/events/root_cause.hpp"
#include "engine/analysis/verdict/summaries.hpp"

namespace rdmascope {

namespace root_causes {
extern const RootCauseKind nvme_connect_refused;
extern const RootCauseKind nvme_command_failed;
extern const RootCauseKind nvme_command_timeout;
extern const RootCauseKind nvme_keep_alive_timeout;
extern const RootCauseKind rpc_denied;
extern const RootCauseKind nfs_error;
extern const RootCauseKind nfs_timeout;
extern const RootCauseKind iser_login_refused;
extern const RootCauseKind iser_command_failed;
extern const RootCauseKind iser_command_timeout;
extern const RootCauseKind smb_denied;
extern const RootCauseKind smb_error;
extern const RootCauseKind smb_timeout;
}  // namespace root_causes

/// The hosts between which a connection has died. That shows a fault which also keeps the replies of an idle one from
/// arriving.
class FailedTransports {
public:
    void add(const ConnectionSummary& summary);
    bool has(const QpHosts& hosts) const { return pairs_.contains(std::minmax(hosts.requester, hosts.responder)); }

private:
    std::set<std::pair<Address, Address>> pairs_;
};

/// The storage sessions that have expired, or in which an operation was refused, went unanswered or failed.
using FailedSessions = std::map<ConnectionId, std::shared_ptr<const ProtocolSummary>>;

FailedSessions failed_sessions_of(std::span<Connection* const> connections);

std::vector<RootCause> find_protocol_causes(const FailedSessions& sessions,
                                            const std::function<bool(const QpHosts&)>& has_transport_failed);

}  // namespace rdmascope
