// The packets that a script writes out: those that we inject, and patterns for those that we expect.
#pragma once

#include "engine/wire/dissect.hpp"
#include "replay/probe/dut/session.hpp"
#include "replay/probe/packets/kinds.hpp"
#include "replay/probe/script/values.hpp"

namespace rdmascope::probes {

/// `name` is HEADER.FIELD, a field of the innermost header that has it, or a short name such as imm.
std::optional<FieldInfo> find_field_in(std::span<const Section> sections, std::string_view name);

/// What a packet is made from, besides its statement.
struct Surroundings {
    Session& session;
    const replay::Hosts& hosts;
    Scope& scope;
};

/// The frame for `inject KIND ...`. It moves the QP on to its next PSN.
ByteVector make_frame(std::string_view kind, Arguments arguments, Qp& qp, const Surroundings& around);

/// `KIND[|KIND] FIELD=PATTERN ...`
class PacketPattern {
public:
    /// A valid packet of its kind shows which fields there are. Throws StatementError.
    PacketPattern(std::string_view kinds, std::vector<Argument> checks, const Qp& qp, const Surroundings& around);

    /// Nothing if it matches. Else words for the first field that differs, or none if the kind does.
    std::optional<std::string> difference(const Received& packet, const Qp& qp, Scope& scope) const;

    bool is_of_its_kind(const replay::Body& body, const Qp& qp) const;

    /// Whether the packet belongs to the same sequence: management, the target's requests, or its responses.
    bool shares_sequence_with(const replay::Body& body) const;

    /// The PSN, if it asks for a response with exactly one.
    std::optional<RelativePsn> response_psn() const { return response_psn_; }

private:
    std::vector<std::string> kinds_;
    std::vector<Argument> checks_;
    std::vector<replay::Body> examples_;
    std::optional<RelativePsn> response_psn_;
    std::optional<bool> is_mad_response_;  ///< MADs of the other form belong to another transaction
};

/// For `data=` and `data@OFFSET=`. Nothing for another key.
std::optional<std::size_t> data_offset_of(std::string_view key, const Scope& scope);

}  // namespace rdmascope::probes
