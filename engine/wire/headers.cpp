#include "engine/wire/headers.hpp"

namespace rdmascope {
namespace {

/// Calls `visit(field, header_at, member)` for every field that the opcode has.
template <typename MaybeConstHeaders, typename Visitor>
void for_each_field(MaybeConstHeaders& headers, const OpcodeInfo& opcode, Visitor visit) {
    const auto tie = [&]<typename Header, typename Value>(const Field<Header, Value>& field, auto& member) {
        if constexpr (std::is_same_v<Header, Bth>) {
            visit(field, 0, member);
        } else if (opcode.has<Header>()) {
            visit(field, opcode.offset_of<Header>(), member);
        }
    };
    tie(Bth::opcode, headers.opcode);
    tie(Bth::solicited, headers.solicited);
    tie(Bth::migrated, headers.migrated);
    tie(Bth::pkey, headers.pkey);
    tie(Bth::fecn, headers.fecn);
    tie(Bth::becn, headers.becn);
    tie(Bth::dest_qp, headers.dest_qp);
    tie(Bth::ack_request, headers.ack_request);
    tie(Bth::psn, headers.psn);
    tie(Rdeth::ee_context, headers.ee_context);
    tie(Deth::qkey, headers.qkey);
    tie(Deth::source_qp, headers.source_qp);
    tie(Xrceth::srq, headers.srq);
    tie(Feth::selectivity, headers.flush_selectivity);
    tie(Feth::placement, headers.flush_placement);
    tie(Reth::address, headers.address);
    tie(Reth::key, headers.key);
    tie(Reth::length, headers.length);
    tie(AtomicEth::address, headers.address);
    tie(AtomicEth::key, headers.key);
    tie(AtomicEth::swap_or_add, headers.swap_or_add);
    tie(AtomicEth::compare, headers.compare);
    tie(Aeth::syndrome, headers.syndrome);
    tie(Aeth::msn, headers.msn);
    tie(AtomicAckEth::original, headers.original);
    tie(Immdt::value, headers.immediate);
    tie(Ieth::key, headers.invalidate);
}

}  // namespace

[[gnu::flatten]] ByteVector build_transport(const Headers& headers, Bytes payload) {
    const OpcodeInfo& opcode = info(headers.opcode);
    const auto pad_count = static_cast<std::uint8_t>(-payload.size() % 4);
    ByteVector bytes(opcode.payload_offset + payload.size() + pad_count);
    for_each_field(
        headers, opcode,
        [&]<typename Header, typename Value>(const Field<Header, Value>& field, std::size_t at, const Value& member) {
            Editor<Header>{bytes, at}.set(field, member);
        });
    Editor<Bth>{bytes}.set(Bth::pad_count, pad_count);
    copy_bytes(payload, MutableBytes{bytes}.subspan(opcode.payload_offset));
    return bytes;
}

[[gnu::flatten]] Headers read_headers(Bytes transport) {
    Headers headers;
    const OpcodeInfo& opcode = info(peek(transport, Bth::opcode).value_or(Opcode{}));
    for_each_field(headers, opcode, [&](const auto& field, std::size_t at, auto& member) {
        member = peek(clip(transport, at), field).value_or(member);
    });
    return headers;
}

}  // namespace rdmascope
