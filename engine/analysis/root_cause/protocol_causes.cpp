#include "engine/analysis/root_cause/protocol_causes.hpp"

#include <map>
#include <set>

#include "engine/analysis/protocols/failure_text.hpp"

namespace rdmascope {
namespace {

constexpr std::array explains_rejection{&root_causes::connection_rejected};

}  // namespace

constexpr RootCauseKind root_causes::nvme_connect_refused{
    .id = "nvme-connect-refused",
    .title = "The NVMe-oF target refuses the host",
    .explanation =
        "A Connect command or the authentication after it fails, or a REJ has an NVMe-oF status in its private data. "
        "The entry gives the status and both NQNs. Usually the subsystem NQN is wrong, or the host is not allowed.",
    .effects = explains_rejection};

constexpr RootCauseKind root_causes::nvme_command_failed{
    .id = "nvme-command-failed",
    .title = "NVMe commands fail on the target",
    .explanation =
        "A completion has an error status. The entry gives the command, its namespace and LBA, and the status. The "
        "network has delivered both the command and the completion."};

constexpr RootCauseKind root_causes::nvme_command_timeout{
    .id = "nvme-command-timeout",
    .title = "NVMe commands time out",
    .explanation =
        "A command gets no completion, and the capture shows no sign of having missed one. If the transport works, the "
        "target or its device hangs, or is slower than the host's timeout."};

constexpr RootCauseKind root_causes::nvme_keep_alive_timeout{
    .id = "nvme-keep-alive-timeout",
    .title = "The NVMe-oF host stops sending Keep Alive commands",
    .explanation =
        "The capture has no command of the host for the whole keep-alive timeout, and then the target closes the admin "
        "queue. The host has crashed or stalled, or its packets no longer reach the capture point."};

constexpr RootCauseKind root_causes::rpc_denied{
    .id = "rpc-denied",
    .title = "The NFS server denies the client",
    .explanation =
        "An RPC call is denied, or a call that mounts the file system is not permitted, or the server offers none of "
        "the versions that the client tries. Usually the file system is not exported to this client."};

constexpr RootCauseKind root_causes::nfs_error{
    .id = "nfs-error",
    .title = "NFS calls fail on the server",
    .explanation =
        "A reply has a status such as NOSPC, STALE or IO, or an RPC error, or it is an RDMA_ERROR. Routine answers "
        "such as NOENT do not count."};

constexpr RootCauseKind root_causes::nfs_timeout{
    .id = "nfs-timeout",
    .title = "NFS calls get no reply",
    .explanation =
        "A call gets no reply, and the capture shows no sign of having missed one. If the transport works, the server "
        "or its file system hangs."};

constexpr RootCauseKind root_causes::iser_login_refused{
    .id = "iser-login-refused",
    .title = "The iSER target refuses the login",
    .explanation = "A Login Response has an error status. The entry gives the status and both iSCSI names."};

constexpr RootCauseKind root_causes::iser_command_failed{
    .id = "iser-command-failed",
    .title = "SCSI commands fail on the iSER target",
    .explanation =
        "A SCSI Response has an error status. The entry gives the command and its sense data. A Unit Attention and a "
        "query that the device does not support do not count."};

constexpr RootCauseKind root_causes::iser_command_timeout{
    .id = "iser-command-timeout",
    .title = "iSER commands time out",
    .explanation =
        "A command gets no response, and the capture shows no sign of having missed one. If the transport works, the "
        "target or its device hangs."};

constexpr RootCauseKind root_causes::smb_denied{
    .id = "smb-denied",
    .title = "The SMB server denies the client",
    .explanation =
        "The negotiation of SMB Direct fails. Or a NEGOTIATE, SESSION_SETUP or TREE_CONNECT fails, and no later "
        "request of the client succeeds."};

constexpr RootCauseKind root_causes::smb_error{
    .id = "smb-error",
    .title = "SMB requests fail on the server",
    .explanation = "A response has a status such as DISK_FULL or IO_DEVICE_ERROR, or a READ or WRITE is denied."};

constexpr RootCauseKind root_causes::smb_timeout{
    .id = "smb-timeout",
    .title = "SMB requests get no response",
    .explanation =
        "A request gets neither a response nor STATUS_PENDING, and the capture shows no sign of having missed one. If "
        "the transport works, the server or its volume hangs."};

namespace {

/// By protocol, and then in the order of `bad_outcomes`.
constexpr std::array<std::array<const RootCauseKind*, bad_outcomes.size()>, 4> protocol_cause_kinds{{
    {&root_causes::nvme_connect_refused, &root_causes::nvme_command_timeout, &root_causes::nvme_command_failed},
    {&root_causes::rpc_denied, &root_causes::nfs_timeout, &root_causes::nfs_error},
    {&root_causes::iser_login_refused, &root_causes::iser_command_timeout, &root_causes::iser_command_failed},
    {&root_causes::smb_denied, &root_causes::smb_timeout, &root_causes::smb_error},
}};

/// The failures of one kind between one client and one server. The ranking then merges the clients.
struct ServerFailures {
    const RootCauseKind* kind = nullptr;
    OperationFailures failures;
    const ProtocolSummary* first = nullptr;  ///< the connection of the first example
    std::vector<ConnectionId> connections;
};

RootCause cause_from(const ServerFailures& server, bool follows_transport_failure) {
    const QpHosts& hosts = server.first->hosts;
    const OperationOutcome outcome = server.failures.examples.front().operation.outcome;
    FailureText text = describe_failures(server.failures, *server.first);
    RootCause cause{.kind = server.kind,
                    .certainty = Certainty::proven,
                    .harm = outcome == OperationOutcome::refused ? Harm::connection_failed : Harm::operation_failed,
                    .culprit = hosts.responder,
                    .connections = server.connections,
                    .frames = std::move(text.frames),
                    .message = std::move(text.what),
                    .check = std::move(text.check)};
    if (outcome != OperationOutcome::unanswered) return cause;
    cause.certainty = server.failures.is_certain() ? Certainty::likely : Certainty::possible;
    if (follows_transport_failure) {
        cause.culprit.reset();
        cause.message += " The transport between these hosts has failed, and that is probably the reason.";
        cause.check = "Repair the transport first.";
    } else if (server.failures.have_waited_for_network()) {
        // So it ranks after the losses that have caused it.
        cause.culprit.reset();
        cause.harm = Harm::slowed;
    } else {
        cause.message +=
            name_hosts(" The network is not the reason: {responder} has acknowledged the requests.", hosts);
    }
    return cause;
}

RootCause cause_of_expiry(const ProtocolSummary& summary, ConnectionId connection) {
    FailureText text = describe_expiry(summary.expiry.value(), summary.hosts);
    return {.kind = &root_causes::nvme_keep_alive_timeout,
            .certainty = Certainty::likely,
            .harm = Harm::operation_failed,
            .culprit = summary.hosts.requester,
            .connections = {connection},
            .frames = std::move(text.frames),
            .message = std::move(text.what),
            .check = std::move(text.check)};
}

}  // namespace

void FailedTransports::add(const ConnectionSummary& summary) {
    const auto& [one, other] = summary.ends;
    const bool has_failed = summary.verdict < Verdict::application_error && summary.verdict != Verdict::rejected;
    if (has_failed && one.traffic.packets + other.traffic.packets > 0 && pairs_.size() < limits::released_pairs.max)
        pairs_.insert(std::minmax(one.address, other.address));
}

FailedSessions failed_sessions_of(std::span<Connection* const> connections) {
    FailedSessions sessions;
    for (const Connection* connection : connections) {
        const ProtocolSummary* summary = connection->protocol.get();
        if (summary == nullptr || !summary->protocol) continue;
        if (summary->expiry || std::ranges::any_of(summary->failures, [](const auto& it) { return it.count > 0; }))
            sessions.emplace(connection->id, connection->protocol);
    }
    return sessions;
}

std::vector<RootCause> find_protocol_causes(const FailedSessions& sessions,
                                            const std::function<bool(const QpHosts&)>& has_transport_failed) {
    std::vector<RootCause> causes;
    std::map<std::tuple<std::string_view, Address, Address, bool>, ServerFailures> servers;
    for (const auto& [id, summary] : sessions) {
        if (summary->expiry) causes.push_back(cause_of_expiry(*summary, id));
        for (std::size_t index = 0; index < bad_outcomes.size(); ++index) {
            const OperationFailures& failures = summary->failures.at(index);
            if (failures.count == 0) continue;
            const RootCauseKind* kind = protocol_cause_kinds.at(raw(summary->protocol.value())).at(index);
            const bool is_effect =
                bad_outcomes.at(index) == OperationOutcome::unanswered && has_transport_failed(summary->hosts);
            ServerFailures& server = servers[{kind->id, summary->hosts.responder, summary->hosts.requester, is_effect}];
            if (server.first == nullptr) server.first = summary.get();
            server.kind = kind;
            server.connections.push_back(id);
            server.failures.add(failures);
        }
    }
    for (const auto& [key, server] : servers) causes.push_back(cause_from(server, std::get<bool>(key)));
    return causes;
}

}  // namespace rdmascope
