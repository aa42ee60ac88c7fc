// The fields of a packet that are known to hold neither an address nor an application's data.
#pragma once

#include "engine/wire/packet.hpp"

namespace rdmascope {

// These copy such fields to the same place in `to`, which is as large as the frame, and leave every other byte of it
// alone. A field that the capture has cut is not copied. Addresses and checksums are never copied.

/// From the LRH or the IP header through the extension headers of the BTH.
void copy_harmless_headers(const Packet& packet, MutableBytes to);

/// Of a management datagram: its header, and what RMPP and CM need.
void copy_harmless_mad_fields(const Packet& packet, MutableBytes to);

/// What applications have put into the packet: its payload, immediate data and atomic operands, CM's private data
/// after the header of rdma_cm, and the data of a vendor's MAD. It is not harmless.
void copy_application_data(const Packet& packet, MutableBytes to);

}  // namespace rdmascope
