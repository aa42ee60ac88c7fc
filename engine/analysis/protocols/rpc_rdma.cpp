// RPC-over-RDMA version 1 (RFC 8166), and the ONC RPC (RFC 5531) in it. nfs.cpp reads the procedures.

#include <fmt/format.h>

#include <bit>
#include <utility>

#include "engine/analysis/protocols/fields.hpp"
#include "engine/analysis/protocols/nfs.hpp"

namespace rdmascope::protocols {
namespace rpc {
namespace {

constexpr std::uint16_t nfs_port = 20049;
constexpr std::uint32_t private_data_magic = 0xF6AB0E18;  // RFC 8797
constexpr std::uint32_t nfs_program = 100003;
constexpr std::uint32_t acl_program = 100227;
constexpr std::size_t fixed_header_size = 16;

enum class HeaderType : std::uint32_t { message = 0, no_message = 1, error = 4 };
enum class Direction : std::uint32_t { call, reply };

struct Header {
    Fit fit = Fit::misfit;
    std::uint32_t xid = 0;
    std::uint32_t credits = 0;
    HeaderType type{};
    std::vector<Region> regions;
    Bytes body;  ///< the RPC message or the error; empty if the capture cut the chunk lists

    std::optional<Direction> direction() const {
        const auto word = type == HeaderType::message ? big<std::uint32_t>(body, 4) : std::nullopt;
        return word ? std::optional{Direction{*word}} : std::nullopt;
    }
};

/// The segments of a chunk that holds an RPC message follow each other in it. `offset` is null for any other chunk.
void read_segment(XdrReader& reader, Header& header, std::uint32_t* offset) {
    const auto key = reader.word();
    const auto length = reader.word();
    const auto address = reader.hyper();
    if (!address) return;
    header.regions.push_back({MemoryKey{key.value()}, *address, length.value()});
    if (offset != nullptr) header.regions.back().message_offset = std::exchange(*offset, *offset + *length);
}

void read_write_chunk(XdrReader& reader, Header& header, std::uint32_t* offset) {
    for (auto left = reader.word().value_or(0); left > 0 && !reader.rest().empty(); --left)
        read_segment(reader, header, offset);
}

/// Each entry of the three lists follows a 1, and a 0 ends a list. Returns false if any other value stands there.
bool read_chunk_lists(XdrReader& reader, Header& header) {
    bool is_valid = true;
    const auto has_entry = [&] {
        const std::uint32_t flag = reader.word().value_or(0);
        is_valid &= flag <= 1;
        return flag == 1;
    };
    for (std::uint32_t offset = 0; has_entry();) {
        const bool holds_call = reader.word() == 0U;
        read_segment(reader, header, holds_call ? &offset : nullptr);
    }
    while (has_entry()) read_write_chunk(reader, header, nullptr);
    if (std::uint32_t offset = 0; has_entry()) read_write_chunk(reader, header, &offset);
    return is_valid;
}

Header read_header(const Message& message) {
    if (message.is_shorter_than(fixed_header_size)) return {Fit::misfit};
    if (message.prefix.size() < fixed_header_size || is_blank(message.prefix)) return {Fit::unreadable};
    XdrReader reader{message.prefix};
    Header header{.xid = reader.word().value()};
    const std::uint32_t version = reader.word().value();
    header.credits = reader.word().value();
    header.type = HeaderType{reader.word().value()};
    if (header.type != HeaderType::error) {
        if (version != 1 || header.type > HeaderType::no_message || !read_chunk_lists(reader, header)) return header;
    }
    header.body = reader.rest();
    const std::uint32_t first_word = reader.word().value_or(header.type == HeaderType::error ? 1 : header.xid);
    if (header.type == HeaderType::error && first_word != 1 && first_word != 2) return header;
    if (header.type == HeaderType::message && (first_word != header.xid || header.direction() > Direction::reply))
        return header;
    header.fit = Fit::fits;
    return header;
}

bool is_announced(std::uint16_t port, Bytes data) {
    return big<std::uint32_t>(data, 0) == private_data_magic || (port == nfs_port && is_blank(data));
}

/// The XID stands in both headers. If the capture has cut off the program, that must be enough.
bool is_request(const Message& message) {
    const Header header = read_header(message);
    if (header.fit != Fit::fits || header.direction() != Direction::call || header.credits == 0) return false;
    const auto program = big<std::uint32_t>(header.body, 12);
    if (!program) return header.xid != 0 && message.length != message.prefix.size();
    return big<std::uint32_t>(header.body, 8) == 2U && is_among(*program, {nfs_program, acl_program});
}

void read_rpc_call(Call& call, Bytes bytes) {
    constexpr std::uint32_t gss = 6;
    XdrReader reader{clip(bytes, 12)};
    const auto program = reader.word();
    const auto version = reader.word();
    const auto number = reader.word();
    if (!number) return;
    nfs::Procedure procedure{.kind = nfs::Procedure::Class::without_status, .is_other_program = true};
    call.name = program == acl_program ? "NFSACL call" : "Other RPC call";
    if (program == nfs_program) {
        // With Kerberos, only the service "none" leaves the arguments and the results as they are.
        const bool is_wrapped = reader.word() == gss && big<std::uint32_t>(reader.rest(), 16) != 1U;
        reader.skip_opaque();
        reader.word();
        reader.skip_opaque();
        procedure = nfs::read_call(call, version.value(), *number, is_wrapped ? Bytes{} : reader.rest());
        if (is_wrapped) procedure.kind = nfs::Procedure::Class::wrapped;
    }
    call.context = std::bit_cast<std::uint32_t>(procedure);
}

std::string describe_rdma_error(std::uint32_t code) {
    return fmt::format("RDMA_ERROR ({})", code == 1 ? "ERR_VERS" : "ERR_CHUNK");
}

std::string describe_auth_error(std::uint32_t code) {
    static constexpr auto names = std::to_array<CodeName>({{1, "AUTH_BADCRED"},
                                                           {2, "AUTH_REJECTEDCRED"},
                                                           {3, "AUTH_BADVERF"},
                                                           {4, "AUTH_REJECTEDVERF"},
                                                           {5, "AUTH_TOOWEAK"},
                                                           {6, "AUTH_INVALIDRESP"},
                                                           {7, "AUTH_FAILED"},
                                                           {13, "RPCSEC_GSS_CREDPROBLEM"},
                                                           {14, "RPCSEC_GSS_CTXPROBLEM"}});
    return fmt::format("RPC AUTH_ERROR ({})", name_in(names, code, "unknown reason"));
}

std::string describe_rpc_mismatch(std::uint32_t /*code*/) {
    return "RPC_MISMATCH";
}

std::string describe_accept_status(std::uint32_t code) {
    static constexpr auto names = std::to_array<CodeName>(
        {{1, "PROG_UNAVAIL"}, {2, "PROG_MISMATCH"}, {3, "PROC_UNAVAIL"}, {4, "GARBAGE_ARGS"}, {5, "SYSTEM_ERR"}});
    return fmt::format("RPC {}", name_in(names, code, "error"));
}

Result judge_rdma_error(Bytes body) {
    const auto code = big<std::uint32_t>(body, 0);
    const StatusAdvice advice =
        code == 1U ? StatusAdvice{"The server does not support this version of RPC-over-RDMA.",
                                  "Compare the RPC-over-RDMA versions of {requester} and {responder}."}
                   : StatusAdvice{"The server could not use the chunks of the call, or the reply did not fit in them.",
                                  "Check the log of {responder}, and try a smaller rsize and wsize on {requester}."};
    return {OperationOutcome::failed, code ? std::optional{OperationStatus{*code, describe_rdma_error}} : std::nullopt,
            advice};
}

Result judge_denial(XdrReader reader) {
    if (reader.word() == 0U) {
        return {OperationOutcome::refused,
                OperationStatus{0, describe_rpc_mismatch},
                {{}, "Check which RPC version {requester} uses. It must be 2."}};
    }
    const OperationStatus status{reader.word().value_or(0), describe_auth_error};
    // The client then renews its Kerberos context.
    if (status.code == 13 || status.code == 14) return {OperationOutcome::routine, status};
    return {
        OperationOutcome::refused,
        status,
        {"Linux replies like this if it exports nothing to the client, or not with this security flavour.",
         "On {responder}, check with 'exportfs -v' that the exports allow {requester} and its sec= option, and that "
         "rpc.mountd runs."}};
}

Result judge_rpc_reply(const nfs::Procedure& procedure, Bytes bytes) {
    XdrReader reader{clip(bytes, 8)};
    const auto is_denied = reader.word();
    if (is_denied > 1U) return {};
    if (is_denied == 1U) return procedure.is_other_program ? Result{OperationOutcome::routine} : judge_denial(reader);
    reader.word();
    reader.skip_opaque();  // the verifier
    const auto code = reader.word();
    if (!code) return {};
    if (*code == 0) return nfs::judge_results(procedure, reader.rest());

    const OperationStatus status{*code, describe_accept_status};
    // A client tries whether the server has ACLs and other side protocols, and tries one NFS version after another.
    if (procedure.is_other_program) return {OperationOutcome::routine, status};
    if (*code > 2) return {OperationOutcome::failed, status, {{}, "Check the log of {responder}."}};
    return {OperationOutcome::routine,
            status,
            {"The server does not offer this version of NFS.", "Compare vers= with the versions of {responder}."},
            true};
}

class RpcDecoder final : public Decoder {
public:
    void read_private_data(CmKind kind, Bytes data) override {
        const auto size = big<std::uint8_t>(data, 7);
        if (big<std::uint32_t>(data, 0) != private_data_magic || !size) return;
        const std::uint32_t receive_size = (*size + 1U) * 1024;
        if (kind == CmKind::req) negotiated_.set("max_inline_reply", "inline replies up to {} bytes", receive_size);
        if (kind == CmKind::rep) negotiated_.set("max_inline_call", "inline calls up to {} bytes", receive_size);
    }

    RequestReading read_request(const Message& message) override {
        Header header = read_header(message);
        // From NFS 4.1 on, the client replies to the server's callbacks on the same connection.
        if (header.fit != Fit::fits || header.type == HeaderType::error || header.direction() == Direction::reply)
            return {header.fit};
        Call call{.tag = header.xid, .name = "RPC call", .regions = std::move(header.regions)};
        if (header.type == HeaderType::message) read_fetched(call, header.body);
        return {Fit::fits, std::move(call)};
    }

    void read_fetched(Call& call, Bytes data) override {
        if (big<std::uint32_t>(data, 0) != call.tag) return;
        read_rpc_call(call, data);
        if (const std::uint8_t version = std::bit_cast<nfs::Procedure>(call.context).version; version != 0)
            negotiated_.set("version", "version {}", version);
    }

    ReplyReading read_reply(const Message& message) override {
        const Header header = read_header(message);
        if (header.fit != Fit::fits || header.direction() == Direction::call) return {header.fit};
        credits_ = header.credits;
        negotiated_.set("credits", "{} credits", header.credits);
        return {Fit::fits, header.xid};
    }

    Result judge(const Call* call, const Message& reply, Bytes written) override {
        const Header header = read_header(reply);
        if (header.type == HeaderType::error) return judge_rdma_error(header.body);
        const Bytes body = header.type == HeaderType::message ? header.body : written;
        if (big<std::uint32_t>(body, 0) != header.xid) return {};
        return judge_rpc_reply(std::bit_cast<nfs::Procedure>(call != nullptr ? call->context : 0U), body);
    }

    bool is_out_of_credits(std::uint32_t depth) const override { return credits_ && depth >= *credits_; }

private:
    std::optional<std::uint32_t> credits_;
};

std::unique_ptr<Decoder> make_decoder() {
    return std::make_unique<RpcDecoder>();
}

}  // namespace
}  // namespace rpc

constexpr Signature nfs_signature{Protocol::nfs, rpc::is_announced, rpc::is_request, rpc::make_decoder};

}  // namespace rdmascope::protocols
