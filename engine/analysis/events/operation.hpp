// An operation of the protocol on top of RDMA, such as an NVMe-oF command or an NFS call.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/wire/frame.hpp"

namespace rdmascope {

enum class Protocol : std::uint8_t { nvme_of, nfs, iser, smb_direct };

/// A protocol's id, and its own words.
struct ProtocolInfo {
    std::string_view id;
    std::string_view name;
    std::string_view client;
    std::string_view server;
    std::string_view request;
    std::string_view reply;
};

const ProtocolInfo& info(Protocol protocol);

/// The part of a device or file that an operation reads or writes.
struct IoExtent {
    enum class Unit : std::uint8_t { nvme_blocks, scsi_blocks, bytes };

    std::uint64_t start = 0;
    std::uint32_t length = 0;
    std::uint32_t volume = 0;  ///< the namespace or LUN
    Unit unit = Unit::bytes;
};

/// One protocol may have several sets of codes, so a code comes with the function that names it.
struct OperationStatus {
    std::uint32_t code = 0;
    std::string (*describe)(std::uint32_t code) = nullptr;

    bool operator==(const OperationStatus&) const = default;
};

enum class OperationOutcome : std::uint8_t {
    unknown,  ///< the capture lacks its reply or its status, or the reply is not yet due
    succeeded,
    routine,  ///< an error status that is part of normal use, such as NOENT for a LOOKUP
    refused,  ///< the server does not let the client in
    failed,
    unanswered,
};

std::string_view to_string(OperationOutcome outcome);

/// Holds numbers and static text only.
struct OperationRecord {
    std::string_view name;  ///< empty if the capture lacks the request
    std::optional<IoExtent> extent;
    Moment request;
    Moment reply;
    OperationOutcome outcome = OperationOutcome::unknown;
    std::optional<OperationStatus> status;
    std::optional<std::uint32_t> depth;  ///< how many operations awaited a reply when it was sent, itself included

    /// As the client sees it: the time at the capture point, and the round trip from there to the client.
    std::optional<Duration> latency;
    std::optional<Duration> server_time;

    std::optional<Duration> network_time() const {
        return latency && server_time ? std::optional{*latency - *server_time} : std::nullopt;
    }
};

/// Such as "Read LBA 256" or "WRITE offset 4096".
std::string label_of(std::string_view name, const std::optional<IoExtent>& extent);

/// Such as "Read of LBA 256 (8 blocks, namespace 1)".
std::string describe_operation(std::string_view name, const std::optional<IoExtent>& extent);

inline std::string to_string(const OperationStatus& status) {
    return status.describe(status.code);
}

}  // namespace rdmascope
