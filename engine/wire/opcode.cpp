#include "engine/wire/opcode.hpp"

#include <fmt/format.h>

namespace rdmascope {
namespace {

using ServiceSet = std::uint8_t;

constexpr ServiceSet only_on(Service service) {
    return static_cast<ServiceSet>(1U << raw(service));
}

constexpr ServiceSet rc_xrc = only_on(Service::rc) | only_on(Service::xrc);
constexpr ServiceSet reliable = rc_xrc | only_on(Service::rd);
constexpr ServiceSet not_ud = reliable | only_on(Service::uc);
constexpr ServiceSet all = not_ud | only_on(Service::ud);

constexpr HeaderSet none = 0;
constexpr HeaderSet reth = header_bit<Reth>;
constexpr HeaderSet aeth = header_bit<Aeth>;
constexpr HeaderSet immdt = header_bit<Immdt>;
constexpr HeaderSet ieth = header_bit<Ieth>;

struct Row {
    std::uint8_t low_bits;
    Operation operation;
    Position position;
    HeaderSet headers;
    bool has_payload;
    ServiceSet services;
};

using enum Operation;
using enum Position;

// clang-format off
constexpr auto rows = std::to_array<Row>({
    {0x00, send,               first,  none,                            true,  not_ud},
    {0x01, send,               middle, none,                            true,  not_ud},
    {0x02, send,               last,   none,                            true,  not_ud},
    {0x03, send,               last,   immdt,                           true,  not_ud},
    {0x04, send,               only,   none,                            true,  all},
    {0x05, send,               only,   immdt,                           true,  all},
    {0x06, write,              first,  reth,                            true,  not_ud},
    {0x07, write,              middle, none,                            true,  not_ud},
    {0x08, write,              last,   none,                            true,  not_ud},
    {0x09, write,              last,   immdt,                           true,  not_ud},
    {0x0A, write,              only,   reth,                            true,  not_ud},
    {0x0B, write,              only,   reth | immdt,                    true,  not_ud},
    {0x0C, read,               only,   reth,                            false, reliable},
    {0x0D, read_response,      first,  aeth,                            true,  reliable},
    {0x0E, read_response,      middle, none,                            true,  reliable},
    {0x0F, read_response,      last,   aeth,                            true,  reliable},
    {0x10, read_response,      only,   aeth,                            true,  reliable},
    {0x11, acknowledge,        only,   aeth,                            false, reliable},
    {0x12, atomic_acknowledge, only,   aeth | header_bit<AtomicAckEth>, false, reliable},
    {0x13, compare_swap,       only,   header_bit<AtomicEth>,           false, reliable},
    {0x14, fetch_add,          only,   header_bit<AtomicEth>,           false, reliable},
    {0x15, resync,             only,   none,                            false, only_on(Service::rd)},
    {0x16, send,               last,   ieth,                            true,  rc_xrc},
    {0x17, send,               only,   ieth,                            true,  rc_xrc},
    // The RD and XRC forms of these two are unconfirmed. Knowing them beats calling them reserved.
    {0x1C, flush,              only,   header_bit<Feth> | reth,         false, reliable},
    {0x1D, atomic_write,       only,   reth,                            true,  reliable},
    // Whether InfiniBand's CNP has the 16 reserved bytes too is unconfirmed, so any length passes.
    {0x00, congestion_notice,  only,   none,                            true,  only_on(Service::cnp)},
    {0x01, congestion_notice,  only,   header_bit<CnpBody>,             false, only_on(Service::cnp)},
});
// clang-format on

constexpr Opcode opcode_of(Service service, const Row& row) {
    return Opcode{static_cast<std::uint8_t>(raw(service) << 5 | row.low_bits)};
}

constexpr HeaderSet headers_added_by_service(const OpcodeInfo& opcode) {
    switch (opcode.service) {
        case Service::rd:
            return opcode.is_response() ? header_bit<Rdeth> : HeaderSet{header_bit<Rdeth> | header_bit<Deth>};
        case Service::ud: return header_bit<Deth>;
        case Service::xrc: return opcode.is_response() ? none : header_bit<Xrceth>;
        default: return none;
    }
}

constexpr OpcodeInfo look_up(std::uint8_t code) {
    OpcodeInfo opcode{.code = Opcode{code}, .service = std::min(static_cast<Service>(code >> 5), Service::vendor)};
    for (const Row& row : rows) {
        if ((row.services & only_on(opcode.service)) == 0 || opcode_of(opcode.service, row) != opcode.code) continue;
        opcode.operation = row.operation;
        opcode.position = row.position;
        opcode.has_payload = row.has_payload;
        opcode.headers = row.headers | headers_added_by_service(opcode);
        opcode.payload_offset = static_cast<std::uint8_t>(Bth::size + size_of(opcode.headers));
    }
    return opcode;
}

static_assert(look_up(0x0B).payload_offset == 12 + 16 + 4);

/// The opcodes that OCP's Multipath RC takes from the vendor range.
constexpr bool is_multipath_rc(std::uint8_t code) {
    return (code >= 0xC6 && code <= 0xCB) || code == 0xD1 || code == 0xD8 || code == 0xD9 ||
           (code >= 0xDC && code <= 0xDE);
}

}  // namespace

constexpr std::array<OpcodeInfo, 256> opcode_table = [] {
    std::array<OpcodeInfo, 256> table;
    for (std::size_t code = 0; code < table.size(); ++code) table[code] = look_up(static_cast<std::uint8_t>(code));
    return table;
}();

std::optional<Opcode> find_opcode(Service service, Operation operation, Position position, HeaderSet extra) {
    for (const Row& row : rows) {
        if (row.operation == operation && row.position == position && (row.headers & (immdt | ieth)) == extra &&
            (row.services & only_on(service)) != 0) {
            return opcode_of(service, row);
        }
    }
    return std::nullopt;
}

std::string_view to_string(Service service) {
    constexpr auto names = std::to_array<std::string_view>({"RC", "UC", "RD", "UD", "CNP", "XRC", "vendor"});
    return names.at(raw(service));
}

std::string_view to_string(Operation operation) {
    constexpr auto names = std::to_array<std::string_view>(
        {"unknown operation", "SEND", "WRITE", "READ", "Compare and Swap", "Fetch and Add", "FLUSH", "ATOMIC WRITE",
         "RESYNC", "READ Response", "Acknowledge", "Atomic Acknowledge", "CNP"});
    return names.at(raw(operation));
}

std::string to_string(Opcode opcode) {
    const OpcodeInfo& known = info(opcode);
    if (known.service == Service::vendor) {
        return fmt::format("vendor opcode {:#04x}{}", raw(opcode), is_multipath_rc(raw(opcode)) ? " (OCP MRC)" : "");
    }
    if (known.operation == unknown)
        return fmt::format("reserved {} opcode {:#04x}", to_string(known.service), raw(opcode));
    if (known.operation == congestion_notice) return "CNP";

    return fmt::format("{} {}", to_string(known.service), name_without_service(known));
}

std::string name_without_service(const OpcodeInfo& known) {
    std::string name{to_string(known.operation)};
    if (known.operation == read) name += " Request";
    if (known.operation == send || known.operation == write || known.operation == read_response) {
        name += std::array{" Only", " First", " Middle", " Last"}.at(raw(known.position));
    }
    if (known.has<Immdt>()) name += " with immediate";
    if (known.has<Ieth>()) name += " with invalidate";
    return name;
}

}  // namespace rdmascope
