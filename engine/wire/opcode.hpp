// One table says what each opcode is and which headers it has. Decoding, building, the rules and the
// endpoint all read it.
#pragma once

#include <string>

#include "engine/wire/transport_headers.hpp"

namespace rdmascope {

/// In the order of the opcode's top three bits.
enum class Service : std::uint8_t { rc, uc, rd, ud, cnp, xrc, vendor };

/// XRC has one more fatal NAK, for a request that names a wrong SRQ.
constexpr Answer answer_of(Syndrome syndrome, Service service) {
    const bool is_wrong_srq = service == Service::xrc && without_reserved_bit(syndrome) == Syndrome::invalid_rd_request;
    return is_wrong_srq ? Answer::fatal_nak : answer_of(syndrome);
}

enum class Operation : std::uint8_t {
    unknown,
    send,
    write,
    read,
    compare_swap,
    fetch_add,
    flush,
    atomic_write,
    resync,
    read_response,
    acknowledge,
    atomic_acknowledge,
    congestion_notice,
};

enum class Position : std::uint8_t { only, first, middle, last };

/// A set of extension headers. On the wire they follow the BTH in the order of their bits.
using HeaderSet = std::uint16_t;

// clang-format off
template <typename Header> inline constexpr HeaderSet header_bit = 0;
template <> inline constexpr HeaderSet header_bit<Rdeth>        = 1 << 0;
template <> inline constexpr HeaderSet header_bit<Deth>         = 1 << 1;
template <> inline constexpr HeaderSet header_bit<Xrceth>       = 1 << 2;
template <> inline constexpr HeaderSet header_bit<Feth>         = 1 << 3;
template <> inline constexpr HeaderSet header_bit<Reth>         = 1 << 4;
template <> inline constexpr HeaderSet header_bit<AtomicEth>    = 1 << 5;
template <> inline constexpr HeaderSet header_bit<Aeth>         = 1 << 6;
template <> inline constexpr HeaderSet header_bit<AtomicAckEth> = 1 << 7;
template <> inline constexpr HeaderSet header_bit<Immdt>        = 1 << 8;
template <> inline constexpr HeaderSet header_bit<Ieth>         = 1 << 9;
template <> inline constexpr HeaderSet header_bit<CnpBody>      = 1 << 10;
// clang-format on

/// Calls `visit(Header{})` for every kind of extension header, in that order.
template <typename Visitor>
constexpr void for_each_extension_header(Visitor visit) {
    const auto each = [&](auto... headers) { (visit(headers), ...); };
    each(Rdeth{}, Deth{}, Xrceth{}, Feth{}, Reth{}, AtomicEth{}, Aeth{}, AtomicAckEth{}, Immdt{}, Ieth{}, CnpBody{});
}

/// For each set.
inline constexpr auto header_set_sizes = [] {
    std::array<std::uint8_t, std::size_t{2} * header_bit<CnpBody>> sizes{};
    for_each_extension_header([&]<typename Header>(Header) {
        for (std::size_t before = 0; before < header_bit<Header>; ++before)
            sizes[before | header_bit<Header>] = static_cast<std::uint8_t>(sizes[before] + Header::size);
    });
    return sizes;
}();
static_assert(
    [] {
        std::size_t all = 0;
        for_each_extension_header([&]<typename Header>(Header) { all += Header::size; });
        return header_set_sizes.back() == all;
    }(),
    "the headers must be visited in the order of their bits");

constexpr std::size_t size_of(HeaderSet headers) {
    return header_set_sizes[headers];
}

struct OpcodeInfo {
    Opcode code{};
    Service service = Service::rc;
    Operation operation = Operation::unknown;
    Position position = Position::only;
    HeaderSet headers = 0;
    bool has_payload = true;
    std::uint8_t payload_offset = Bth::size;  ///< from the start of the BTH

    template <typename Header>
    constexpr bool has() const {
        return (headers & header_bit<Header>) != 0;
    }

    /// From the start of the BTH.
    template <typename Header>
    constexpr std::size_t offset_of() const {
        return Bth::size + size_of(static_cast<HeaderSet>(headers & (header_bit<Header> - 1)));
    }

    constexpr bool starts_message() const { return position == Position::only || position == Position::first; }
    constexpr bool ends_message() const { return position == Position::only || position == Position::last; }
    constexpr bool is_reliable() const { return service == Service::rc || service == Service::xrc; }
    constexpr bool is_connected() const { return is_reliable() || service == Service::uc; }
    constexpr bool is_atomic() const {
        return operation == Operation::compare_swap || operation == Operation::fetch_add;
    }

    /// NVIDIA's DC reuses the RD opcodes with other headers, so nothing after their BTH is certain.
    constexpr bool is_opaque() const { return service == Service::rd || service == Service::vendor; }

    constexpr bool is_response() const {
        return operation == Operation::read_response || operation == Operation::acknowledge ||
               operation == Operation::atomic_acknowledge;
    }

    /// The packet at which the responder needs a posted receive.
    constexpr bool takes_receive() const {
        return operation == Operation::send ? starts_message() : operation == Operation::write && has<Immdt>();
    }
};

/// The kind of response that completes a request. A later ACK stands in only for `acknowledge`.
constexpr Operation response_to(Operation request) {
    switch (request) {
        case Operation::read:
        case Operation::flush:
        case Operation::atomic_write: return Operation::read_response;
        case Operation::compare_swap:
        case Operation::fetch_add: return Operation::atomic_acknowledge;
        default: return Operation::acknowledge;
    }
}

constexpr Position position_in_message(std::uint32_t index, std::uint32_t packets) {
    if (packets == 1) return Position::only;
    if (index == 0) return Position::first;
    return index + 1 == packets ? Position::last : Position::middle;
}

extern const std::array<OpcodeInfo, 256> opcode_table;

inline const OpcodeInfo& info(Opcode opcode) {
    return opcode_table[raw(opcode)];
}

/// The opcode with these traits, if the service has one. `extra` is the bit of ImmDt or IETH, or 0.
std::optional<Opcode> find_opcode(Service service, Operation operation, Position position = Position::only,
                                  HeaderSet extra = 0);

std::string_view to_string(Service service);
std::string_view to_string(Operation operation);

/// Such as "RC WRITE Only with immediate".
std::string to_string(Opcode opcode);

/// Such as "SEND Only".
std::string name_without_service(const OpcodeInfo& known);

}  // namespace rdmascope
