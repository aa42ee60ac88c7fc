#include "replay/player/compare.hpp"

#include <fmt/core.h>

namespace rdmascope::replay {
namespace {

std::optional<Difference> compare_bytes(std::string_view name, Bytes recorded, Bytes live) {
    if (recorded.size() != live.size()) return Difference{};
    const auto [one, other] = std::ranges::mismatch(recorded, live);
    if (one == recorded.end()) return std::nullopt;
    const auto words = [&, at = one - recorded.begin()](Byte value) {
        return fmt::format(", with {:#04x} at byte {} of the {}", value, at, name);
    };
    return Difference{words(*one), words(*other)};
}

/// The private data that the peer's application was given. rdma_cm's own header has live addresses in it.
Bytes supplied_data(const CmMessage& message) {
    if (const auto req = message.as<CmReq>())
        return (*req)[CmReq::private_data].subspan(is_rdma_cm((*req)[CmReq::service_id]) ? RdmaCmHeader::size : 0);
    if (const auto rep = message.as<CmRep>()) return (*rep)[CmRep::private_data];
    const auto rej = message.as<CmRej>();
    return rej && (*rej)[CmRej::reason] == RejectReason::consumer ? (*rej)[CmRej::private_data] : Bytes{};
}

/// The header fields that follow from a work request or from memory. Those that the opcode lacks are zero.
auto supplied_fields(const Body& body) {
    using Named = std::pair<std::string_view, std::uint64_t>;
    const Headers& headers = body.headers();
    const bool is_datagram = body.opcode().service == Service::ud;
    return std::array{
        Named{Reth::address.name, headers.address},
        Named{Reth::key.name, raw(headers.key)},
        Named{Reth::length.name, headers.length},
        Named{AtomicEth::swap_or_add.name, headers.swap_or_add},
        Named{AtomicEth::compare.name, body.opcode().operation == Operation::compare_swap ? headers.compare : 0},
        Named{AtomicAckEth::original.name, headers.original},
        Named{Immdt::value.name, headers.immediate},
        Named{"R_Key to invalidate", raw(headers.invalidate)},
        Named{Deth::qkey.name, raw(headers.qkey)},
        Named{Bth::dest_qp.name, is_datagram ? raw(headers.dest_qp) : 0}};
}

}  // namespace

std::optional<Difference> compare(const Body& recorded, const Body& live, bool is_resumed) {
    const auto recorded_cm = recorded.cm();
    const auto live_cm = live.cm();
    if (recorded_cm && live_cm) {
        if (recorded_cm->get(CmRej::reason) != live_cm->get(CmRej::reason)) return Difference{};
        return compare_bytes("private data", supplied_data(*recorded_cm), supplied_data(*live_cm));
    }

    // The answer to a resumed READ may start with a First, or go on with a Middle.
    const OpcodeInfo& one = recorded.opcode();
    const OpcodeInfo& other = live.opcode();
    const bool starts_otherwise =
        is_resumed && one.operation == other.operation && one.ends_message() == other.ends_message();
    if (one.code != other.code && !starts_otherwise) return Difference{};
    if (recorded.answer() == Answer::fatal_nak &&
        without_reserved_bit(recorded.headers().syndrome) != without_reserved_bit(live.headers().syndrome))
        return Difference{};

    const auto recorded_fields = supplied_fields(recorded);
    const auto live_fields = supplied_fields(live);
    const auto [field, live_field] = std::ranges::mismatch(recorded_fields, live_fields);
    if (field == recorded_fields.end()) return compare_bytes("payload", recorded.payload(), live.payload());
    const auto words = [](const auto& named) { return fmt::format(", with {} {:#x}", named.first, named.second); };
    return Difference{words(*field), words(*live_field)};
}

}  // namespace rdmascope::replay
