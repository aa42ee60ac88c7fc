// Changes that hold for a whole capture, and keep it as valid as it was.
#pragma once

#include <map>

#include "engine/wire/cm.hpp"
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
    bool blanks_payloads = false;
    bool repairs_checksums = false;

    bool is_empty() const {
        return addresses.empty() && qpns.empty() && psns.empty() && !anonymises && !blanks_payloads &&
               !repairs_checksums;
    }
};

class Mapper {
public:
    explicit Mapper(Mappings mappings) : mappings_{std::move(mappings)} {}

    /// Its bytes last until the next call. Nothing for a frame that cannot be made anonymous.
    std::optional<Frame> apply(Frame frame);

    /// The mapped addresses that no packet has had.
    std::vector<Address> unseen_addresses() const;

private:
    std::optional<Frame> anonymise_other(Frame frame);
    Frame without_outer_headers(Frame frame, const Packet& packet);
    void map_envelope(const Packet& packet);
    void map_transport(const Packet& packet);
    void map_cm(const Packet& packet, const CmMessage& message);
    void blank_payload(const Packet& packet);

    /// These change a field of the header at that place, if the capture holds it.
    MutableBytes run_at(std::size_t header_at, const FieldInfo& field);
    void map_gid(std::size_t header_at, const FieldInfo& field);
    void map_lid(std::size_t header_at, const FieldInfo& field);
    void map_qpn(std::size_t header_at, const FieldInfo& field, const Address& owner);
    void map_psn(std::size_t header_at, const FieldInfo& field, const Address& requester);
    void hide_identifier(std::size_t header_at, const FieldInfo& field);

    Address mapped(const Address& address);

    Mappings mappings_;
    std::map<Address, Address> seen_;
    std::map<std::uint64_t, std::uint64_t> identifiers_;  ///< MAC addresses and GUIDs
    std::uint32_t made_up_addresses_ = 0;
    ByteVector stripped_;
    ByteVector bytes_;
};

}  // namespace rdmascope
