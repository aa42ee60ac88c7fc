#include "replay/player/matching/compare.hpp"

#include <fmt/format.h>

namespace rdmascope::replay {
namespace {

/// The private data that the peer's application was given. rdma_cm's own header has live addresses in it.
Bytes supplied_data(const CmMessage& message) {
    const auto reason = message.get(CmRej::reason);
    if ((reason && reason != RejectReason::consumer) || message.kind == CmKind::rtu) return {};
    const auto service = service_asked_in(message);
    return clip(message.body,
                private_data_offset(message.kind) + (service && is_rdma_cm(service->id) ? RdmaCmHeader::size : 0));
}

/// Without the header, which has the TID, and without what RMPP leaves to the sender.
Bytes supplied_data_of_mad(Bytes mad) {
    const auto rmpp = active_rmpp_in(mad);
    if (!rmpp)
        return clip(mad, may_use_rmpp(header_of(mad)[MadHeader::management_class]) ? Rmpp::size : MadHeader::size);
    if ((*rmpp)[Rmpp::type] != RmppType::data) return {};
    return clip(mad, Rmpp::size, (*rmpp)[Rmpp::last] ? (*rmpp)[Rmpp::length_or_window] : rmpp_payload_size);
}

/// The header fields that follow from a work request or from memory. Those that the opcode lacks are zero.
auto supplied_fields(const Body& body, bool with_data) {
    using Named = std::pair<std::string_view, std::uint64_t>;
    const Headers& headers = body.headers();
    const bool is_datagram = body.opcode().service == Service::ud;
    return std::array{Named{Reth::address.name, headers.address},
                      Named{Reth::key.name, raw(headers.key)},
                      Named{Reth::length.name, headers.length},
                      Named{AtomicEth::swap_or_add.name, with_data ? headers.swap_or_add : 0},
                      Named{AtomicEth::compare.name,
                            with_data && body.opcode().operation == Operation::compare_swap ? headers.compare : 0},
                      Named{AtomicAckEth::original.name, with_data ? headers.original : 0},
                      Named{Immdt::value.name, with_data ? headers.immediate : 0},
                      Named{"R_Key to invalidate", raw(headers.invalidate)},
                      Named{Xrceth::srq.name, headers.srq},
                      Named{Deth::qkey.name, raw(headers.qkey)},
                      Named{Bth::dest_qp.name, is_datagram ? raw(headers.dest_qp) : 0}};
}

}  // namespace

std::optional<Difference> compare_bytes(std::string_view name, Bytes recorded, Bytes live) {
    if (recorded.size() != live.size()) return Difference{};
    if (std::equal(recorded.begin(), recorded.end(), live.begin())) return std::nullopt;  // much faster than a search
    const auto [one, other] = std::ranges::mismatch(recorded, live);
    const auto text = [&, at = one - recorded.begin()](Byte value) {
        return fmt::format(", with {:#04x} at byte {} of the {}", value, at, name);
    };
    return Difference{text(*one), text(*other)};
}

std::optional<Difference> compare(const Expect& expect, const Body& live, bool is_resumed) {
    const Body& recorded = expect.body;
    const auto recorded_cm = recorded.cm();
    const auto live_cm = live.cm();
    if (recorded_cm && live_cm) {
        if (describe(recorded, {}) != describe(live, {})) return Difference{};
        return expect.checks_data ? compare_bytes("private data", supplied_data(*recorded_cm), supplied_data(*live_cm))
                                  : std::nullopt;
    }
    if (recorded.mad() && live.mad()) {
        if (describe(recorded, {}) != describe(live, {})) return Difference{};
        return expect.checks_data ? compare_bytes("data", supplied_data_of_mad(recorded.payload()),
                                                  supplied_data_of_mad(live.payload()))
                                  : std::nullopt;
    }

    // The answer to a resumed READ may start with a First, or go on with a Middle.
    const OpcodeInfo& one = recorded.opcode();
    const OpcodeInfo& other = live.opcode();
    const bool is_resumed_read =
        is_resumed && one.operation == other.operation && one.ends_message() == other.ends_message();
    if (one.code != other.code && !is_resumed_read) return Difference{};
    if (recorded.answer() == Answer::fatal_nak &&
        without_reserved_bit(recorded.headers().syndrome) != without_reserved_bit(live.headers().syndrome))
        return Difference{};

    const auto recorded_fields = supplied_fields(recorded, expect.checks_data);
    const auto live_fields = supplied_fields(live, expect.checks_data);
    const auto [field, live_field] = std::ranges::mismatch(recorded_fields, live_fields);
    if (recorded.payload().size() != live.payload().size()) return Difference{};
    if (field == recorded_fields.end())
        return expect.checks_data ? compare_bytes("payload", recorded.payload(), live.payload()) : std::nullopt;
    const auto text = [](const auto& named) { return fmt::format(", with {} {:#x}", named.first, named.second); };
    return Difference{text(*field), text(*live_field)};
}

}  // namespace rdmascope::replay
