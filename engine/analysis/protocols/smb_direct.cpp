// SMB Direct (MS-SMBD), and the header of the SMB2 message (MS-SMB2) that starts in a data packet. Of a compound, only
// the first request and the first response are read.

#include <fmt/format.h>

#include "engine/analysis/protocols/decoder.hpp"
#include "engine/analysis/protocols/fields.hpp"

namespace rdmascope::protocols {
namespace smb {
namespace {

constexpr std::uint16_t smb_port = 445;
constexpr std::uint16_t iwarp_port = 5445;
constexpr std::uint16_t version_1 = 0x0100;
constexpr std::size_t negotiate_request_size = 20;
constexpr std::size_t negotiate_response_size = 32;
constexpr std::size_t data_header_size = 20;
constexpr std::size_t smb2_header_size = 64;
constexpr std::uint32_t smb2_magic = 0xFE534D42;
constexpr std::uint32_t encrypted_magic = 0xFD534D42;

/// An oplock break has this message ID, and no request has it. So the negotiation of SMB Direct can take it as its tag.
constexpr Tag no_message_id = UINT64_MAX;

enum Command : std::uint16_t {
    negotiate = 0,
    session_setup = 1,
    logoff = 2,
    tree_connect = 3,
    flush = 7,
    read = 8,
    write = 9,
    lock = 10,
    cancel = 12,
    change_notify = 15,
};

constexpr std::uint32_t pending = 0x00000103;
constexpr std::uint32_t end_of_file = 0xC0000011;
constexpr std::uint32_t more_processing_required = 0xC0000016;
constexpr std::uint32_t access_denied = 0xC0000022;

// clang-format off
constexpr auto command_names = std::to_array<std::string_view>({
    "NEGOTIATE", "SESSION_SETUP", "LOGOFF", "TREE_CONNECT", "TREE_DISCONNECT", "CREATE", "CLOSE", "FLUSH", "READ",
    "WRITE", "LOCK", "IOCTL", "CANCEL", "ECHO", "QUERY_DIRECTORY", "CHANGE_NOTIFY", "QUERY_INFO", "SET_INFO",
    "OPLOCK_BREAK"});

/// These are failures for any command. NTSTATUS has thousands of codes, and most are ordinary answers.
constexpr auto failure_statuses = std::to_array<CodeName>({
    {0xC0000032, "DISK_CORRUPT_ERROR"}, {0xC000003E, "DATA_ERROR"}, {0xC000003F, "CRC_ERROR"},
    {0xC0000044, "QUOTA_EXCEEDED"}, {0xC000007F, "DISK_FULL"}, {0xC000009A, "INSUFFICIENT_RESOURCES"},
    {0xC00000A2, "MEDIA_WRITE_PROTECTED"}, {0xC00000B5, "IO_TIMEOUT"}, {0xC00000E5, "INTERNAL_ERROR"},
    {0xC00000E9, "UNEXPECTED_IO_ERROR"}, {0xC0000102, "FILE_CORRUPT_ERROR"}, {0xC0000185, "IO_DEVICE_ERROR"},
    {0xC0000205, "INSUFF_SERVER_RESOURCES"}});

constexpr auto other_statuses = std::to_array<CodeName>({
    {0, "SUCCESS"}, {0x80000005, "BUFFER_OVERFLOW"}, {0x80000006, "NO_MORE_FILES"}, {0xC000000D, "INVALID_PARAMETER"},
    {0xC000000F, "NO_SUCH_FILE"}, {end_of_file, "END_OF_FILE"}, {more_processing_required, "MORE_PROCESSING_REQUIRED"},
    {access_denied, "ACCESS_DENIED"}, {0xC0000034, "OBJECT_NAME_NOT_FOUND"}, {0xC0000035, "OBJECT_NAME_COLLISION"},
    {0xC000003A, "OBJECT_PATH_NOT_FOUND"}, {0xC0000043, "SHARING_VIOLATION"}, {0xC0000054, "FILE_LOCK_CONFLICT"},
    {0xC000006D, "LOGON_FAILURE"}, {0xC0000071, "PASSWORD_EXPIRED"}, {0xC0000072, "ACCOUNT_DISABLED"},
    {0xC00000BB, "NOT_SUPPORTED"}, {0xC00000C9, "NETWORK_NAME_DELETED"}, {0xC00000CC, "BAD_NETWORK_NAME"},
    {0xC0000120, "CANCELLED"}, {0xC0000128, "FILE_CLOSED"}, {0xC0000203, "USER_SESSION_DELETED"},
    {0xC0000225, "NOT_FOUND"}, {0xC0000234, "ACCOUNT_LOCKED_OUT"}, {0xC000035C, "NETWORK_SESSION_EXPIRED"}});
// clang-format on

std::string describe_status(std::uint32_t code) {
    const std::string_view name = name_in(failure_statuses, code, name_in(other_statuses, code, {}));
    return name.empty() ? fmt::format("NTSTATUS {:#010x}", code) : fmt::format("STATUS_{}", name);
}

/// It starts with the lowest and the highest version. In a data packet those bytes are credits, and a size follows.
bool is_negotiate_request(const Message& message) {
    return message.length == negotiate_request_size && little<std::uint16_t>(message.prefix, 0) == version_1 &&
           little<std::uint16_t>(message.prefix, 2) == version_1 && little<std::uint16_t>(message.prefix, 4) == 0 &&
           little<std::uint16_t>(message.prefix, 6) > 0 && little<std::uint32_t>(message.prefix, 12) >= 128U;
}

/// A data packet of this size has 0 or 1 in place of the negotiated version, and 0 or 24 in place of the status.
bool is_negotiate_response(const Message& message) {
    const auto status = little<std::uint32_t>(message.prefix, 12);
    return message.length == negotiate_response_size && little<std::uint16_t>(message.prefix, 0) == version_1 &&
           status && (little<std::uint16_t>(message.prefix, 4) == version_1 || *status >> 30 == 3);
}

Fit fit_of_data_packet(const Message& message) {
    if (message.is_shorter_than(data_header_size)) return Fit::misfit;
    if (message.prefix.size() < data_header_size || is_blank(message.prefix)) return Fit::unreadable;
    const std::uint64_t offset = little<std::uint32_t>(message.prefix, 12).value();
    const std::uint64_t length = little<std::uint32_t>(message.prefix, 16).value();
    const bool fits = little<std::uint32_t>(message.prefix, 4) <= 1U && offset % 8 == 0 &&
                      (length == 0 || offset >= data_header_size) && !message.is_shorter_than(offset + length);
    return fits ? Fit::fits : Fit::misfit;
}

Bytes data_of(const Message& message) {
    return clip(message.prefix, little<std::uint32_t>(message.prefix, 12).value(),
                little<std::uint32_t>(message.prefix, 16).value());
}

/// As far as the message ID.
bool has_smb2_header(Bytes data, bool is_response) {
    return data.size() >= 32 && big<std::uint32_t>(data, 0) == smb2_magic &&
           little<std::uint16_t>(data, 4) == smb2_header_size && ((data[16] & 1) != 0) == is_response;
}

bool is_announced(std::uint16_t port, Bytes /*data*/) {
    return port == smb_port || port == iwarp_port;
}

bool is_request(const Message& message) {
    if (is_negotiate_request(message)) return true;
    return fit_of_data_packet(message) == Fit::fits &&
           (has_smb2_header(data_of(message), false) || big<std::uint32_t>(data_of(message), 0) == encrypted_magic);
}

void read_io_request(Call& call, Bytes data, bool is_read) {
    constexpr std::size_t descriptor_size = 16;
    const Bytes body = clip(data, smb2_header_size);
    const auto offset = little<std::uint64_t>(body, 8);
    if (!offset) return;
    call.extent = IoExtent{*offset, little<std::uint32_t>(body, 4).value()};
    const Bytes channel = clip(body, is_read ? 36 : 32);
    const auto list_size = little<std::uint16_t>(channel, 10);
    if (!list_size || little<std::uint32_t>(channel, 0) == 0U) return;
    if (!is_read) call.extent->length = little<std::uint32_t>(channel, 4).value();
    Bytes list = clip(data, little<std::uint16_t>(channel, 8).value(), *list_size);
    for (; list.size() >= descriptor_size; list = list.subspan(descriptor_size)) {
        call.regions.push_back({MemoryKey{little<std::uint32_t>(list, 8).value()},
                                little<std::uint64_t>(list, 0).value(), little<std::uint32_t>(list, 12).value()});
    }
}

Result judge_smb2(std::uint16_t command, std::uint32_t code) {
    const OperationStatus status{code, describe_status};
    if (code == 0) return {OperationOutcome::succeeded, status};
    if (code >> 30 != 3 || code == more_processing_required) return {OperationOutcome::routine, status};
    if (is_among(command, {negotiate, session_setup, tree_connect})) {
        // A client may try other credentials or another share next.
        return {OperationOutcome::routine,
                status,
                {{}, "On {responder}, check the user's credentials, the name of the share and its permissions."},
                true};
    }
    const bool breaks_io = is_among(command, {flush, read, write}) && code == access_denied;
    if (!breaks_io && name_in(failure_statuses, code, {}).empty()) return {OperationOutcome::routine, status};
    return {OperationOutcome::failed, status, {{}, "Check the log of {responder}, and the volume behind the share."}};
}

class SmbDirectDecoder final : public Decoder {
public:
    RequestReading read_request(const Message& message) override {
        if (is_negotiate_request(message))
            return {Fit::fits, Call{.tag = no_message_id, .name = "Transport negotiation"}};
        if (credits_ > 0U) --*credits_;
        if (const Fit fit = fit_of_data_packet(message); fit != Fit::fits) return {fit};
        const Bytes data = data_of(message);
        if (!has_smb2_header(data, false)) return {Fit::fits};
        const std::uint16_t command = little<std::uint16_t>(data, 12).value();
        if (command == cancel || command >= command_names.size()) return {Fit::fits};

        Call call{.tag = little<std::uint64_t>(data, 24).value(), .name = command_names.at(command)};
        if (command == lock || command == change_notify) call.kind = Call::Kind::open_ended;
        if (command == logoff) call.kind = Call::Kind::farewell;
        if (command == read || command == write) read_io_request(call, data, command == read);
        return {Fit::fits, std::move(call)};
    }

    ReplyReading read_reply(const Message& message) override {
        if (is_negotiate_response(message)) {
            read_negotiation(message.prefix);
            return {Fit::fits, no_message_id};
        }
        if (const Fit fit = fit_of_data_packet(message); fit != Fit::fits) return {fit};
        if (credits_) *credits_ += little<std::uint16_t>(message.prefix, 2).value();
        const Bytes data = data_of(message);
        // An encrypted or compressed response, or one that the capture has cut, may answer any request.
        const bool starts_message = big<std::uint32_t>(data, 0).value_or(0) << 8 == smb2_magic << 8;
        if (!has_smb2_header(data, true)) return {starts_message ? Fit::unreadable : Fit::fits};
        const Tag id = little<std::uint64_t>(data, 24).value();
        if (id == no_message_id) return {Fit::fits};
        return {Fit::fits, id, little<std::uint32_t>(data, 8) == pending};
    }

    Result judge(const Call* /*call*/, const Message& reply, Bytes /*written*/) override {
        if (!is_negotiate_response(reply)) {
            const Bytes data = data_of(reply);
            return judge_smb2(little<std::uint16_t>(data, 12).value(), little<std::uint32_t>(data, 8).value());
        }
        const OperationStatus status{little<std::uint32_t>(reply.prefix, 12).value(), describe_status};
        if (status.code == 0) return {OperationOutcome::succeeded, status};
        return {OperationOutcome::refused,
                status,
                {{}, "Compare the SMB Direct versions and message sizes of {requester} and {responder}."}};
    }

    bool is_out_of_credits(std::uint32_t /*depth*/) const override { return credits_ == 0U; }

private:
    void read_negotiation(Bytes response) {
        if (little<std::uint32_t>(response, 12) != 0U) return;
        credits_ = little<std::uint16_t>(response, 10);
        negotiated_.set("credits", "{} credits", credits_);
        negotiated_.set("max_read_write", "READs and WRITEs up to {} bytes", little<std::uint32_t>(response, 16));
        negotiated_.set("max_send", "SENDs up to {} bytes", little<std::uint32_t>(response, 24));
    }

    std::optional<std::uint64_t> credits_;  ///< that the client has left; each of its packets takes one
};

std::unique_ptr<Decoder> make_decoder() {
    return std::make_unique<SmbDirectDecoder>();
}

}  // namespace
}  // namespace smb

constexpr Signature smb_direct_signature{Protocol::smb_direct, smb::is_announced, smb::is_request, smb::make_decoder};

}  // namespace rdmascope::protocols
