// Changes that hold for a whole capture, and keep it as valid as it was.
#pragma once

#include <map>

#include "engine/wire/cm.hpp"
#include "engine/wire/editing/blank_sealer.hpp"
#include "engine/wire/editing/stand_ins.hpp"
#include "engine/wire/packet.hpp"

namespace rdmascope {

/// Of one host's QP or PSN sequences, or without a host of everybody's.
struct NumberMapping {
    std::optional<Address> host;  ///< as it is before addresses are mapped
    std::uint32_t from = 0;
    std::uint32_t to = 0;
};

struct Mappings {
    std::map<Address, Address> addresses;  ///< each to one of its own kind
    std::vector<NumberMapping> qpns;
    std::vector<NumberMapping> psns;  ///< the requester's every PSN moves by as much
    bool anonymises = false;
    bool keeps_payloads = false;  ///< while it anonymises
    bool blanks_payloads = false;
    bool repairs_checksums = false;

    bool is_empty() const {
        return addresses.empty() && qpns.empty() && psns.empty() && !anonymises && !blanks_payloads &&
               !repairs_checksums;
    }
};

/// An anonymous frame starts as zeros. It gets the fields of the allow-list, a stand-in for each address, and new
/// checksums. So what the mapper does not know of cannot get into it.
class Mapper {
public:
    explicit Mapper(Mappings mappings);

    /// Its bytes last until the next call. Nothing for a frame that cannot be made anonymous.
    std::optional<Frame> apply(Frame frame);

    /// The mapped addresses that no packet has had.
    std::vector<Address> unseen_addresses() const;

private:
    using StandIn = std::uint64_t (StandIns::*)(std::uint64_t);

    std::optional<Frame> anonymise(const Frame& frame);
    std::optional<Frame> anonymise_packet(Frame frame, std::size_t start);
    std::optional<Frame> anonymise_samples(const Frame& frame);
    std::optional<Frame> anonymise_icmp_error(const Frame& frame);

    /// These edit `bytes_`, which begins as a copy of the frame. Its link header is at `start`.
    void edit(const Frame& frame, std::size_t start, const Packet& packet);
    void edit_icmp_error(const Frame& frame);
    void blank_and_map(Frame frame, std::size_t start, const Packet& seen);
    void copy_what_stays(const Packet& packet);
    void map_fields(const Packet& packet);
    void map_envelope(const Packet& packet);
    void map_ip_addresses(const Layout& ip);
    void map_transport(const Packet& packet);
    void map_cm(const Packet& packet, const CmMessage& message);

    /// These read a field of the header at that place from `source_`, and write it to `bytes_`, if it is whole.
    void map_gid(std::size_t header_at, const FieldInfo& field);
    void map_lid(std::size_t header_at, const FieldInfo& field);
    void map_qpn(std::size_t header_at, const FieldInfo& field, const Address& owner);
    void map_psn(std::size_t header_at, const FieldInfo& field, const Address& requester);
    void map_identifier(std::size_t header_at, const FieldInfo& field, StandIn stand_in);
    template <typename Change>
    void map_number(std::size_t header_at, const FieldInfo& field, Change change);

    Address mapped(const Address& address);

    Mappings mappings_;
    std::set<Address> seen_;  ///< of those that the user maps
    StandIns stand_ins_;
    BlankSealer sealer_;
    Bytes source_;  ///< the frame, up to the end of the part that is being mapped
    ByteVector bytes_;
};

}  // namespace rdmascope
