// Management datagrams. Offsets count from the start of the MAD.
#pragma once

#include "engine/wire/field.hpp"
#include "engine/wire/types.hpp"

namespace rdmascope {

inline constexpr std::size_t mad_size = 256;
using Mad = std::array<Byte, mad_size>;

enum class MadClass : std::uint8_t {
    subnet_by_lid = 0x01,
    subnet_administration = 0x03,
    baseboard = 0x05,
    device_management = 0x06,
    communication = 0x07,
    first_vendor = 0x09,
    last_vendor = 0x0F,
    device_administration = 0x10,
    boot_information = 0x12,
    first_vendor_with_oui = 0x30,
    last_vendor_with_oui = 0x4F,
    subnet_by_route = 0x81,
};

enum class MadMethod : std::uint8_t {
    get = 0x01,
    set = 0x02,
    send = 0x03,
    trap = 0x05,
    trap_repress = 0x07,
    get_response = 0x81
};

enum class RmppType : std::uint8_t { data = 1, ack, stop, abort };
enum class RmppStatus : std::uint8_t {
    out_of_resources = 1,
    first_abort = 118,  ///< it took too long
    last_and_length_disagree,
    first_and_segment_disagree,
    bad_type,
    window_too_small,
    segment_too_big,
    illegal_status,
    bad_version,
    too_many_retries,
};

/// The method and attribute are not supported together.
inline constexpr std::uint16_t mad_status_unsupported = 0x000C;

struct MadHeader {
    static constexpr std::string_view name = "MAD";
    static constexpr std::size_t size = 24;
    static constexpr Field<MadHeader, std::uint8_t> base_version{"base version", 0, 8};
    static constexpr Field<MadHeader, MadClass> management_class{"class", 1, 8};
    static constexpr Field<MadHeader, std::uint8_t> class_version{"class version", 2, 8};
    static constexpr Field<MadHeader, MadMethod> method{"method", 3, 8};
    static constexpr Field<MadHeader, std::uint16_t> status{"status", 4, 16};
    static constexpr Field<MadHeader, std::uint16_t> class_specific{"class-specific word", 6, 16};
    static constexpr Field<MadHeader, TransactionId> tid{"TID", 8, 64};
    static constexpr Field<MadHeader, std::uint16_t> attribute{"attribute", 16, 16};
    static constexpr Field<MadHeader, std::uint32_t> modifier{"attribute modifier", 20, 32};
    static constexpr auto fields = list_fields(base_version, management_class, class_version, method, status,
                                               class_specific, tid, attribute, modifier);
};

struct Rmpp {
    static constexpr std::string_view name = "RMPP";
    static constexpr std::size_t size = 36;
    static constexpr Field<Rmpp, std::uint8_t> version{"version", 24, 8};
    static constexpr Field<Rmpp, RmppType> type{"type", 25, 8};
    static constexpr Field<Rmpp, std::uint8_t> response_time{"response time", 26, 5};
    static constexpr Field<Rmpp, bool> last{"last", 26, 1, 5};
    static constexpr Field<Rmpp, bool> first{"first", 26, 1, 6};
    static constexpr Field<Rmpp, bool> active{"active", 26, 1, 7};
    static constexpr Field<Rmpp, std::uint8_t> status{"status", 27, 8};
    static constexpr Field<Rmpp, std::uint32_t> segment{"segment number", 28, 32};
    static constexpr Field<Rmpp, std::uint32_t> length_or_window{"payload length or window end", 32, 32};
    static constexpr auto fields =
        list_fields(version, type, response_time, last, first, active, status, segment, length_or_window);
};

struct SaMad {
    static constexpr std::string_view name = "SA";
    static constexpr std::size_t size = mad_size;
    static constexpr Field<SaMad, std::uint64_t> sm_key{"SM_Key", 36, 64};
    static constexpr Field<SaMad, std::uint16_t> attribute_offset{"attribute offset", 44, 16};
    static constexpr Field<SaMad, std::uint64_t> component_mask{"component mask", 48, 64};
    static constexpr Run<SaMad> data{"data", 56, 200};
    static constexpr auto fields = list_fields(sm_key, attribute_offset, component_mask, data);
};

struct VendorMad {
    static constexpr std::string_view name = "vendor MAD";
    static constexpr std::size_t size = mad_size;
    static constexpr Field<VendorMad, std::uint32_t> oui{"OUI", 37, 24};
    static constexpr Run<VendorMad> data{"data", 40, 216};
    static constexpr auto fields = list_fields(oui, data);
};

struct DirectedRouteMad {
    static constexpr std::string_view name = "directed-route SMP";
    static constexpr std::size_t size = mad_size;
    static constexpr Field<DirectedRouteMad, bool> returning{"direction", 4, 1};
    static constexpr Field<DirectedRouteMad, std::uint16_t> status{"status", 4, 15, 1};
    static constexpr Field<DirectedRouteMad, std::uint8_t> hop_pointer{"hop pointer", 6, 8};
    static constexpr Field<DirectedRouteMad, std::uint8_t> hop_count{"hop count", 7, 8};
    static constexpr Field<DirectedRouteMad, std::uint64_t> m_key{"M_Key", 24, 64};
    static constexpr Field<DirectedRouteMad, Lid> source_lid{"DrSLID", 32, 16};
    static constexpr Field<DirectedRouteMad, Lid> destination_lid{"DrDLID", 34, 16};
    static constexpr Run<DirectedRouteMad> data{"data", 64, 64};
    static constexpr Run<DirectedRouteMad> outbound_path{"outbound path", 128, 64};
    static constexpr Run<DirectedRouteMad> return_path{"return path", 192, 64};
    static constexpr auto fields = list_fields(returning, status, hop_pointer, hop_count, m_key, source_lid,
                                               destination_lid, data, outbound_path, return_path);
};

constexpr bool has_oui(MadClass kind) {
    return kind >= MadClass::first_vendor_with_oui && kind <= MadClass::last_vendor_with_oui;
}

constexpr bool is_vendor_class(MadClass kind) {
    return has_oui(kind) || (kind >= MadClass::first_vendor && kind <= MadClass::last_vendor);
}

constexpr bool may_use_rmpp(MadClass kind) {
    using enum MadClass;
    return kind == subnet_administration || kind == device_management || kind == device_administration ||
           kind == boot_information || has_oui(kind);
}

/// What a segment holds after its RMPP header.
inline constexpr std::uint32_t rmpp_payload_size = mad_size - Rmpp::size;

/// The part of that which each segment repeats.
constexpr std::uint32_t rmpp_class_header_size(MadClass kind) {
    constexpr std::size_t device_data_at = 64;
    if (kind == MadClass::subnet_administration) return SaMad::data.offset - Rmpp::size;
    return (kind >= MadClass::first_vendor_with_oui ? VendorMad::data.offset : device_data_at) - Rmpp::size;
}

/// `mad` must hold that much.
constexpr View<MadHeader> header_of(Bytes mad) {
    return View<MadHeader>{mad.first<MadHeader::size>()};
}

/// Nothing if the MAD stands alone.
constexpr std::optional<View<Rmpp>> active_rmpp_in(Bytes mad) {
    const auto rmpp = View<Rmpp>::at(mad);
    const bool is_active = rmpp && may_use_rmpp(header_of(mad)[MadHeader::management_class]) && (*rmpp)[Rmpp::active];
    return is_active ? rmpp : std::nullopt;
}

constexpr MadMethod with_response_bit_flipped(MadMethod method) {
    return MadMethod{static_cast<std::uint8_t>(raw(method) ^ 0x80)};
}

constexpr MadMethod response_to(MadMethod request) {
    if (request == MadMethod::trap) return MadMethod::trap_repress;
    return request == MadMethod::set ? MadMethod::get_response : with_response_bit_flipped(request);
}

constexpr bool has_response_form(View<MadHeader> mad) {
    const MadMethod method = mad[MadHeader::method];
    return (raw(method) & 0x80) != 0 || method == MadMethod::trap_repress ||
           (mad[MadHeader::management_class] == MadClass::baseboard && (mad[MadHeader::modifier] & 1) != 0);
}

}  // namespace rdmascope
