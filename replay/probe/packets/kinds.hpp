// The words for kinds of packet, such as write-first, nak-access or rep, and a valid packet of each kind.
#pragma once

#include "replay/probe/dut/qp.hpp"
#include "replay/verbs/target.hpp"

namespace rdmascope::probes {

/// Matches every packet. Injected, it is an empty one whose opcode the script sets.
inline constexpr std::string_view any_packet = "packet";

inline constexpr MadClass usual_mad_class = MadClass::first_vendor_with_oui;

/// A packet of another service than the QP's has that in front, as in uc-send-only.
std::string kind_of(const replay::Body& body, Service of_qp);

/// Its PSN is zero, and it has no payload unless it is a MAD. Throws StatementError for an unknown word.
replay::Body valid_packet(std::string_view kind, const Qp& qp, const replay::Hosts& hosts);

/// A Get of a vendor's class, without data.
Mad valid_mad(TransactionId tid, MadClass kind = usual_mad_class);

/// What rdma_cm puts ahead of an application's private data.
ByteVector rdma_cm_header(const Gid& source, const Gid& destination);

/// Where the application's bytes start in a MAD.
std::size_t data_offset_in(Bytes mad);

/// The payload; of a MAD, the application's bytes.
Bytes data_in(const replay::Body& body);

}  // namespace rdmascope::probes
