#include "engine/wire/lldp.hpp"

#include "engine/wire/host_names.hpp"
#include "engine/wire/unwrap.hpp"

namespace rdmascope {
namespace {

enum class LldpTlv : std::uint8_t {
    end = 0,
    chassis_id = 1,
    port_id = 2,
    port_description = 4,
    system_name = 5,
    capabilities = 7,
};

/// An ID starts with its subtype. The subtype that means a MAC differs between the two TLVs.
std::string show_lldp_id(Bytes value, Byte mac_subtype) {
    Mac mac{};
    if (value.size() != 1 + mac.size() || value[0] != mac_subtype) return plain_name(clip(value, 1));
    std::ranges::copy(value.subspan(1), mac.begin());
    return to_string(mac);
}

}  // namespace

std::optional<Lldp> decode_lldp(const Frame& frame) {
    constexpr Byte chassis_mac_subtype = 4;
    constexpr Byte port_mac_subtype = 3;
    constexpr std::uint64_t bridge_or_router = 0x0014;

    const auto control = unwrap_link_control(frame.link, frame.bytes, EtherType::lldp);
    const auto ethernet = control ? View<Ethernet>::at(control->ethernet) : std::nullopt;
    if (!control || !ethernet) return std::nullopt;

    Lldp lldp;
    std::ranges::copy((*ethernet)[Ethernet::source], lldp.sender.begin());
    for (Bytes rest = control->body; rest.size() >= 2;) {
        const std::uint64_t header = load_be(rest.first(2));
        const auto type = static_cast<LldpTlv>(header >> 9);
        const std::size_t length = header & 0x1FF;
        const Bytes value = clip(rest, 2, length);
        if (type == LldpTlv::end || value.size() < length) break;
        switch (type) {
            case LldpTlv::chassis_id: lldp.system = show_lldp_id(value, chassis_mac_subtype); break;
            case LldpTlv::port_id: lldp.port = show_lldp_id(value, port_mac_subtype); break;
            case LldpTlv::port_description: lldp.description = plain_name(value); break;
            case LldpTlv::system_name: lldp.system = plain_name(value); break;
            // The capabilities that are enabled follow those that it has.
            case LldpTlv::capabilities: lldp.is_switch = (load_be(clip(value, 2, 2)) & bridge_or_router) != 0; break;
            default: break;
        }
        rest = rest.subspan(2 + length);
    }
    return lldp.system.empty() ? std::nullopt : std::optional{lldp};
}

}  // namespace rdmascope
