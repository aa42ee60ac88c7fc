// Short ways to write MADs of a vendor class, whose class header is 4 bytes.
#pragma once

#include "tests/unit/support/packets.hpp"

namespace rdmascope::test {

inline Mad vendor_mad(MadMethod method, std::uint64_t tid = 7, MadClass kind = MadClass::first_vendor_with_oui) {
    Mad mad{};
    Editor<MadHeader>{mad}
        .set(MadHeader::base_version, 1)
        .set(MadHeader::management_class, kind)
        .set(MadHeader::method, method)
        .set(MadHeader::tid, TransactionId{tid});
    return mad;
}

inline Draft get_request(std::uint64_t tid = 7) {
    return management(vendor_mad(MadMethod::get, tid));
}

inline Draft get_response(std::uint64_t tid = 7, MadClass kind = MadClass::first_vendor_with_oui) {
    return management(vendor_mad(MadMethod::get_response, tid, kind));
}

/// Data goes in the form of a response, and the rest in that of a request.
inline Draft rmpp(RmppType type, std::uint32_t number, std::uint32_t length_or_window, bool is_last = false) {
    Mad mad = vendor_mad(type == RmppType::data ? MadMethod::get_response : MadMethod::get);
    Editor<Rmpp>{mad}
        .set(Rmpp::version, 1)
        .set(Rmpp::type, type)
        .set(Rmpp::active, true)
        .set(Rmpp::first, type == RmppType::data && number == 1)
        .set(Rmpp::last, is_last)
        .set(Rmpp::segment, number)
        .set(Rmpp::length_or_window, length_or_window);
    return management(mad);
}

inline Draft segment(std::uint32_t number, std::uint32_t length = 0) {
    return rmpp(RmppType::data, number, length);
}

inline Draft last_segment(std::uint32_t number, std::uint32_t length) {
    return rmpp(RmppType::data, number, length, true);
}

inline Draft rmpp_ack(std::uint32_t number, std::uint32_t window_end) {
    return rmpp(RmppType::ack, number, window_end);
}

template <typename Value>
Draft with_rmpp(Draft draft, const Field<Rmpp, Value>& field, std::type_identity_t<Value> value) {
    Editor<Rmpp>{draft.payload}.set(field, value);
    return draft;
}

}  // namespace rdmascope::test
