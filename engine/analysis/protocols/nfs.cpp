#include "engine/analysis/protocols/nfs.hpp"

#include <fmt/format.h>

#include "engine/analysis/protocols/fields.hpp"

namespace rdmascope::protocols::nfs {
namespace {

// clang-format off
constexpr auto procedures_v3 = std::to_array<std::string_view>({
    "NULL", "GETATTR", "SETATTR", "LOOKUP", "ACCESS", "READLINK", "READ", "WRITE", "CREATE", "MKDIR", "SYMLINK",
    "MKNOD", "REMOVE", "RMDIR", "RENAME", "LINK", "READDIR", "READDIRPLUS", "FSSTAT", "FSINFO", "PATHCONF", "COMMIT"});

constexpr std::uint32_t first_operation_v4 = 3;
constexpr auto operations_v4 = std::to_array<std::string_view>({
    "ACCESS", "CLOSE", "COMMIT", "CREATE", "DELEGPURGE", "DELEGRETURN", "GETATTR", "GETFH", "LINK", "LOCK", "LOCKT",
    "LOCKU", "LOOKUP", "LOOKUPP", "NVERIFY", "OPEN", "OPENATTR", "OPEN_CONFIRM", "OPEN_DOWNGRADE", "PUTFH", "PUTPUBFH",
    "PUTROOTFH", "READ", "READDIR", "READLINK", "REMOVE", "RENAME", "RENEW", "RESTOREFH", "SAVEFH", "SECINFO",
    "SETATTR", "SETCLIENTID", "SETCLIENTID_CONFIRM", "VERIFY", "WRITE", "RELEASE_LOCKOWNER", "BACKCHANNEL_CTL",
    "BIND_CONN_TO_SESSION", "EXCHANGE_ID", "CREATE_SESSION", "DESTROY_SESSION", "FREE_STATEID", "GET_DIR_DELEGATION",
    "GETDEVICEINFO", "GETDEVICELIST", "LAYOUTCOMMIT", "LAYOUTGET", "LAYOUTRETURN", "SECINFO_NO_NAME", "SEQUENCE",
    "SET_SSV", "TEST_STATEID", "WANT_DELEGATION", "DESTROY_CLIENTID", "RECLAIM_COMPLETE", "ALLOCATE", "COPY",
    "COPY_NOTIFY", "DEALLOCATE", "IO_ADVISE", "LAYOUTERROR", "LAYOUTSTATS", "OFFLOAD_CANCEL", "OFFLOAD_STATUS",
    "READ_PLUS", "SEEK", "WRITE_SAME", "CLONE", "GETXATTR", "SETXATTR", "LISTXATTRS", "REMOVEXATTR"});

/// Answers that applications and clients expect, or that a client recovers from by itself.
constexpr auto routine_statuses = std::to_array<CodeName>({
    {1, "PERM"}, {2, "NOENT"}, {6, "NXIO"}, {13, "ACCESS"}, {17, "EXIST"}, {18, "XDEV"}, {20, "NOTDIR"}, {21, "ISDIR"},
    {22, "INVAL"}, {31, "MLINK"}, {63, "NAMETOOLONG"}, {66, "NOTEMPTY"}, {10002, "NOT_SYNC"}, {10003, "BAD_COOKIE"},
    {10004, "NOTSUPP"}, {10005, "TOOSMALL"}, {10007, "BADTYPE"}, {10008, "DELAY"}, {10009, "SAME"}, {10010, "DENIED"},
    {10012, "LOCKED"}, {10013, "GRACE"}, {10014, "FHEXPIRED"}, {10015, "SHARE_DENIED"}, {10016, "WRONGSEC"},
    {10019, "MOVED"}, {10021, "MINOR_VERS_MISMATCH"}, {10022, "STALE_CLIENTID"}, {10023, "STALE_STATEID"},
    {10024, "OLD_STATEID"}, {10025, "BAD_STATEID"}, {10027, "NOT_SAME"}, {10028, "LOCK_RANGE"}, {10029, "SYMLINK"},
    {10031, "LEASE_MOVED"}, {10032, "ATTRNOTSUPP"}, {10037, "LOCKS_HELD"}, {10038, "OPENMODE"}, {10039, "BADOWNER"},
    {10040, "BADCHAR"}, {10041, "BADNAME"}, {10043, "LOCK_NOTSUPP"}, {10045, "DEADLOCK"}, {10046, "FILE_OPEN"},
    {10048, "CB_PATH_DOWN"}, {10052, "BADSESSION"}, {10053, "BADSLOT"}, {10054, "COMPLETE_ALREADY"},
    {10055, "CONN_NOT_BOUND_TO_SESSION"}, {10058, "LAYOUTTRYLATER"}, {10059, "LAYOUTUNAVAILABLE"},
    {10060, "NOMATCHING_LAYOUT"}, {10061, "RECALLCONFLICT"}, {10062, "UNKNOWN_LAYOUTTYPE"}, {10063, "SEQ_MISORDERED"},
    {10068, "RETRY_UNCACHED_REP"}, {10074, "CLIENTID_BUSY"}, {10076, "SEQ_FALSE_RETRY"}, {10078, "DEADSESSION"},
    {10083, "WRONG_TYPE"}, {10084, "DIRDELEG_UNAVAIL"}, {10090, "UNION_NOTSUPP"}, {10094, "OFFLOAD_NO_REQS"},
    {10095, "NOXATTR"}, {10096, "XATTR2BIG"}});

constexpr auto failure_statuses = std::to_array<CodeName>({
    {5, "IO"}, {19, "NODEV"}, {27, "FBIG"}, {28, "NOSPC"}, {30, "ROFS"}, {69, "DQUOT"}, {70, "STALE"}, {71, "REMOTE"},
    {10001, "BADHANDLE"}, {10006, "SERVERFAULT"}, {10011, "EXPIRED"}, {10017, "CLID_INUSE"}, {10018, "RESOURCE"},
    {10020, "NOFILEHANDLE"}, {10026, "BAD_SEQID"}, {10033, "NO_GRACE"}, {10034, "RECLAIM_BAD"},
    {10035, "RECLAIM_CONFLICT"}, {10036, "BADXDR"}, {10044, "OP_ILLEGAL"}, {10047, "ADMIN_REVOKED"},
    {10064, "SEQUENCE_POS"}, {10065, "REQ_TOO_BIG"}, {10066, "REP_TOO_BIG"}, {10067, "REP_TOO_BIG_TO_CACHE"},
    {10070, "TOO_MANY_OPS"}, {10071, "OP_NOT_IN_SESSION"}, {10087, "DELEG_REVOKED"}});
// clang-format on

enum V3 : std::uint32_t { read_v3 = 6, write_v3 = 7, fsinfo_v3 = 19, commit_v3 = 21 };

enum V4 : std::uint32_t {
    commit = 5,
    getattr = 9,
    getfh = 10,
    putfh = 22,
    putpubfh = 23,
    putrootfh = 24,
    read = 25,
    restorefh = 31,
    savefh = 32,
    setclientid = 35,
    write = 38,
    exchange_id = 42,
    create_session = 43,
    destroy_session = 44,
    sequence = 53,
    read_plus = 68,
};
static_assert(operations_v4[sequence - first_operation_v4] == "SEQUENCE");
static_assert(operations_v4[read_plus - first_operation_v4] == "READ_PLUS");

constexpr std::uint32_t not_permitted = 1;
constexpr std::uint32_t no_access = 13;
constexpr std::uint32_t invalid_argument = 22;
constexpr std::uint32_t try_later = 10008;
constexpr std::uint32_t minor_version_mismatch = 10021;

std::string describe_as(std::string_view version, std::uint32_t code) {
    if (code == 0) return fmt::format("NFS{}_OK", version);
    const std::string_view name = name_in(routine_statuses, code, name_in(failure_statuses, code, {}));
    return name.empty() ? fmt::format("NFS status {}", code) : fmt::format("NFS{}ERR_{}", version, name);
}

std::string describe_v3(std::uint32_t code) {
    if (code == no_access) return "NFS3ERR_ACCES";
    return code == try_later ? "NFS3ERR_JUKEBOX" : describe_as("3", code);
}

std::string describe_v4(std::uint32_t code) {
    return describe_as("4", code);
}

std::string describe_any_version(std::uint32_t code) {
    return describe_as("", code);
}

StatusAdvice advise_on(std::uint32_t status) {
    switch (status) {
        case 28: return {"The file system is full.", "Free some space on the exported file system of {responder}."};
        case 69: return {"A quota is exceeded.", "Check the user's quota on {responder}."};
        case 30:
            return {
                "The export is read-only.",
                "Check the export options on {responder}, and whether an error has made its file system read-only."};
        case 70:
            return {
                "A stale file handle names a file that was removed, or a file system that is no longer exported.",
                "Check what has removed the file or changed the exports on {responder}, and mount again if needed."};
        case not_permitted:
        case no_access: return {{}, "Check the file's permissions, and root_squash in the exports of {responder}."};
        default: return {{}, "Check the log of {responder}, and the exported file system."};
    }
}

void read_extent(Call& call, XdrReader& arguments, std::size_t bytes_between) {
    const auto offset = arguments.hyper();
    arguments.skip(bytes_between);
    if (const auto length = arguments.word()) call.extent = IoExtent{offset.value(), *length};
}

Procedure read_procedure(Call& call, std::uint32_t number, XdrReader arguments) {
    Procedure procedure{.version = 3};
    call.name = number < procedures_v3.size() ? procedures_v3.at(number) : "Other call";
    if (number == fsinfo_v3) procedure.kind = Procedure::Class::mount;
    if (is_among(number, {read_v3, write_v3, commit_v3})) procedure.kind = Procedure::Class::io;
    if (number != read_v3 && number != write_v3) return procedure;
    arguments.skip_opaque();  // the file handle
    read_extent(call, arguments, 0);
    return procedure;
}

/// Skips the arguments of an operation that only prepares or accompanies another. Returns false for any other.
bool skip_helper(std::uint32_t operation, XdrReader& arguments) {
    constexpr std::size_t sequence_size = 32;
    switch (operation) {
        case sequence: arguments.skip(sequence_size); return true;
        case putfh: arguments.skip_opaque(); return true;
        case getattr: arguments.skip_words(); return true;
        default: return is_among(operation, {getfh, putpubfh, putrootfh, restorefh, savefh});
    }
}

/// A COMPOUND is named after its first operation that is no helper, or else after its last.
Procedure read_compound(Call& call, XdrReader arguments) {
    constexpr std::size_t state_id_size = 16;
    Procedure procedure{.version = 4, .main_index = UINT8_MAX};
    call.name = "COMPOUND";
    arguments.skip_opaque();  // the tag
    arguments.word();         // the minor version
    const std::uint32_t count = std::min<std::uint32_t>(arguments.word().value_or(0), UINT8_MAX);
    for (std::uint32_t index = 0; index < count; ++index) {
        const auto operation = arguments.word();
        if (!operation || *operation - first_operation_v4 >= operations_v4.size()) break;
        if (is_among(*operation, {putrootfh, setclientid, exchange_id, create_session}))
            procedure.kind = Procedure::Class::mount;
        if (skip_helper(*operation, arguments) && index + 1 < count) continue;

        call.name = operations_v4.at(*operation - first_operation_v4);
        procedure.main_index = static_cast<std::uint8_t>(index);
        if (*operation == destroy_session) call.kind = Call::Kind::farewell;
        if (is_among(*operation, {read, read_plus, write, commit})) procedure.kind = Procedure::Class::io;
        if (is_among(*operation, {read, read_plus, write})) {
            arguments.skip(state_id_size);
            read_extent(call, arguments, *operation == write ? 4 : 0);
        }
        break;
    }
    return procedure;
}

/// A COMPOUND ends at the operation that fails. A client ignores the failure of one that only follows the main one.
bool has_failed_after_main_operation(const Procedure& procedure, XdrReader results) {
    if (procedure.version != 4) return false;
    results.skip_opaque();  // the tag
    return results.word().value_or(0) > procedure.main_index + 1U;
}

}  // namespace

Procedure read_call(Call& call, std::uint32_t version, std::uint32_t number, Bytes arguments) {
    if (number == 0) {
        call.name = "NULL";
        return {.kind = Procedure::Class::without_status};
    }
    if (version == 3) return read_procedure(call, number, XdrReader{arguments});
    if (version == 4) return read_compound(call, XdrReader{arguments});
    call.name = "Other call";
    return {};
}

Result judge_results(const Procedure& procedure, Bytes bytes) {
    if (procedure.kind == Procedure::Class::without_status) return {OperationOutcome::succeeded};
    if (procedure.kind == Procedure::Class::wrapped) return {};
    XdrReader results{bytes};
    const auto code = results.word();
    if (!code) return {};
    OperationStatus status{*code, describe_any_version};
    if (procedure.version != 0) status.describe = procedure.version == 3 ? describe_v3 : describe_v4;
    if (*code == 0) return {OperationOutcome::succeeded, status};
    if (*code == minor_version_mismatch) {
        return {OperationOutcome::routine,
                status,
                {"The server does not support this minor version.", "Compare vers= with the versions of {responder}."},
                true};
    }
    if (has_failed_after_main_operation(procedure, results)) return {OperationOutcome::routine, status};

    const bool is_denial = *code == not_permitted || *code == no_access;
    if (is_denial && procedure.kind == Procedure::Class::mount) {
        return {OperationOutcome::refused,
                status,
                {{}, "Check that {responder} exports the file system to {requester}, with the option 'insecure'."}};
    }
    const bool breaks_io = procedure.kind == Procedure::Class::io && (is_denial || *code == invalid_argument);
    if (!breaks_io && !name_in(routine_statuses, *code, {}).empty()) return {OperationOutcome::routine, status};
    // Without its call, this may be the reply of another RPC program, whose first word is no status.
    if (procedure.version == 0 && name_in(failure_statuses, *code, {}).empty()) return {};
    return {OperationOutcome::failed, status, advise_on(*code)};
}

}  // namespace rdmascope::protocols::nfs
