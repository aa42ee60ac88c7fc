#include "engine/wire/editing/field_names.hpp"

#include <fmt/format.h>

#include <cctype>

#include "engine/wire/cm_messages.hpp"
#include "engine/wire/mad.hpp"
#include "engine/wire/network_headers.hpp"
#include "engine/wire/transport_headers.hpp"

namespace rdmascope {
namespace {

/// Users' scripts and command lines hold these ids. Add to them, but never change one.
std::vector<NamedField> list_named_fields() {
    using Ids = std::vector<std::pair<std::string_view, FieldInfo>>;
    std::vector<NamedField> all;
    const auto add = [&](std::string_view header_id, std::type_index header, const Ids& ids) {
        for (const auto& [id, layout] : ids) all.push_back({header_id, id, header, layout});
    };
    // clang-format off
    const Ids grh{{"version", Grh::version}, {"traffic-class", Grh::traffic_class}, {"flow-label", Grh::flow_label},
        {"payload-length", Grh::payload_length}, {"next-header", Grh::next_header}, {"hop-limit", Grh::hop_limit},
        {"source", Grh::source}, {"destination", Grh::destination}};
    const Ids path{{"local-lid", CmPath::local_lid}, {"remote-lid", CmPath::remote_lid},
        {"local-gid", CmPath::local_gid}, {"remote-gid", CmPath::remote_gid}, {"flow-label", CmPath::flow_label},
        {"packet-rate", CmPath::packet_rate}, {"traffic-class", CmPath::traffic_class},
        {"hop-limit", CmPath::hop_limit}, {"sl", CmPath::service_level}, {"subnet-local", CmPath::subnet_local},
        {"local-ack-timeout", CmPath::ack_timeout}};
    add("ethernet", typeid(Ethernet), {{"destination", Ethernet::destination}, {"source", Ethernet::source},
        {"type", Ethernet::type}});
    add("vlan", typeid(VlanTag), {{"priority", VlanTag::priority}, {"id", VlanTag::id}, {"type", VlanTag::type}});
    add("ipv4", typeid(Ipv4), {{"version", Ipv4::version}, {"header-length", Ipv4::header_words},
        {"dscp-and-ecn", Ipv4::traffic_class}, {"total-length", Ipv4::total_length},
        {"identification", Ipv4::identification}, {"df", Ipv4::dont_fragment}, {"mf", Ipv4::more_fragments},
        {"fragment-offset", Ipv4::fragment_offset}, {"ttl", Ipv4::ttl}, {"protocol", Ipv4::protocol},
        {"checksum", Ipv4::checksum}, {"source", Ipv4::source}, {"destination", Ipv4::destination}});
    add("ipv6", typeid(Ipv6Header), grh);
    add("udp", typeid(Udp), {{"source-port", Udp::source_port}, {"destination-port", Udp::destination_port},
        {"length", Udp::length}, {"checksum", Udp::checksum}});
    add("lrh", typeid(Lrh), {{"vl", Lrh::virtual_lane}, {"link-version", Lrh::link_version},
        {"sl", Lrh::service_level}, {"reserved-bits", Lrh::reserved2}, {"lnh", Lrh::next_header},
        {"dlid", Lrh::destination}, {"packet-length", Lrh::packet_words}, {"slid", Lrh::source}});
    add("grh", typeid(Grh), grh);
    add("bth", typeid(Bth), {{"opcode", Bth::opcode}, {"solicited-event", Bth::solicited}, {"migreq", Bth::migrated},
        {"pad-count", Bth::pad_count}, {"transport-version", Bth::version}, {"p-key", Bth::pkey},
        {"fecn", Bth::fecn}, {"becn", Bth::becn}, {"resv6a", Bth::resv6a}, {"destination-qp", Bth::dest_qp},
        {"ackreq", Bth::ack_request}, {"resv7", Bth::resv7}, {"psn", Bth::psn}});
    add("rdeth", typeid(Rdeth), {{"reserved-byte", Rdeth::reserved}, {"ee-context", Rdeth::ee_context}});
    add("deth", typeid(Deth), {{"q-key", Deth::qkey}, {"reserved-byte", Deth::reserved},
        {"source-qp", Deth::source_qp}});
    add("xrceth", typeid(Xrceth), {{"reserved-byte", Xrceth::reserved}, {"srq-number", Xrceth::srq}});
    add("feth", typeid(Feth), {{"reserved-bits", Feth::reserved}, {"selectivity", Feth::selectivity},
        {"placement-type", Feth::placement}});
    add("reth", typeid(Reth), {{"virtual-address", Reth::address}, {"r-key", Reth::key}, {"dma-length", Reth::length}});
    add("atomiceth", typeid(AtomicEth), {{"virtual-address", AtomicEth::address}, {"r-key", AtomicEth::key},
        {"swap-or-add-value", AtomicEth::swap_or_add}, {"compare-value", AtomicEth::compare}});
    add("aeth", typeid(Aeth), {{"syndrome", Aeth::syndrome}, {"msn", Aeth::msn}});
    add("atomicacketh", typeid(AtomicAckEth), {{"original-value", AtomicAckEth::original}});
    add("immdt", typeid(Immdt), {{"immediate-value", Immdt::value}});
    add("ieth", typeid(Ieth), {{"r-key", Ieth::key}});
    add("cnp-body", typeid(CnpBody), {{"reserved-bytes", CnpBody::reserved}});
    add("mad", typeid(MadHeader), {{"base-version", MadHeader::base_version}, {"class", MadHeader::management_class},
        {"class-version", MadHeader::class_version}, {"method", MadHeader::method}, {"status", MadHeader::status},
        {"class-specific-word", MadHeader::class_specific}, {"tid", MadHeader::tid},
        {"attribute", MadHeader::attribute}, {"attribute-modifier", MadHeader::modifier}});
    add("rmpp", typeid(Rmpp), {{"version", Rmpp::version}, {"type", Rmpp::type},
        {"response-time", Rmpp::response_time}, {"last", Rmpp::last}, {"first", Rmpp::first},
        {"active", Rmpp::active}, {"status", Rmpp::status}, {"segment-number", Rmpp::segment},
        {"payload-length-or-window-end", Rmpp::length_or_window}});
    add("cm", typeid(CmIds), {{"local-communication-id", CmIds::local}, {"remote-communication-id", CmIds::remote}});
    add("req", typeid(CmReq), {{"vendor-id", CmReq::vendor_id}, {"service-id", CmReq::service_id},
        {"local-ca-guid", CmReq::ca_guid}, {"local-q-key", CmReq::qkey}, {"local-qpn", CmReq::qpn},
        {"responder-resources", CmReq::responder_resources}, {"local-eecn", CmReq::local_eecn},
        {"initiator-depth", CmReq::initiator_depth}, {"remote-eecn", CmReq::remote_eecn},
        {"remote-cm-response-timeout", CmReq::remote_response_timeout}, {"transport", CmReq::transport},
        {"flow-control", CmReq::flow_control}, {"starting-psn", CmReq::starting_psn},
        {"local-cm-response-timeout", CmReq::local_response_timeout}, {"retry-count", CmReq::retry_count},
        {"p-key", CmReq::pkey}, {"path-mtu", CmReq::path_mtu}, {"rdc-exists", CmReq::rdc_exists},
        {"rnr-retry-count", CmReq::rnr_retry_count}, {"max-cm-retries", CmReq::max_retries}, {"srq", CmReq::srq},
        {"extended-transport", CmReq::extended_transport}, {"primary-path", CmReq::primary_path},
        {"alternate-path", CmReq::alternate_path}, {"private-data", CmReq::private_data}});
    add("primary-path", typeid(PrimaryPath), path);
    add("alternate-path", typeid(AlternatePath), path);
    add("mra", typeid(CmMra), {{"message-acknowledged", CmMra::subject}, {"service-timeout", CmMra::service_timeout},
        {"private-data", CmMra::private_data}});
    add("rej", typeid(CmRej), {{"message-rejected", CmRej::subject}, {"ari-length", CmRej::information_length},
        {"reason", CmRej::reason}, {"ari", CmRej::information}, {"private-data", CmRej::private_data}});
    add("rep", typeid(CmRep), {{"local-q-key", CmRep::qkey}, {"local-qpn", CmRep::qpn},
        {"vendor-id-high-byte", CmRep::vendor_id_high}, {"local-eecn", CmRep::eecn},
        {"vendor-id-middle-byte", CmRep::vendor_id_middle}, {"starting-psn", CmRep::starting_psn},
        {"vendor-id-low-byte", CmRep::vendor_id_low}, {"responder-resources", CmRep::responder_resources},
        {"initiator-depth", CmRep::initiator_depth}, {"target-ack-delay", CmRep::ack_delay},
        {"failover", CmRep::failover}, {"flow-control", CmRep::flow_control},
        {"rnr-retry-count", CmRep::rnr_retry_count}, {"srq", CmRep::srq}, {"local-ca-guid", CmRep::ca_guid},
        {"private-data", CmRep::private_data}});
    add("rtu", typeid(CmRtu), {{"private-data", CmRtu::private_data}});
    add("dreq", typeid(CmDreq), {{"remote-qpn", CmDreq::remote_qpn}, {"private-data", CmDreq::private_data}});
    add("drep", typeid(CmDrep), {{"private-data", CmDrep::private_data}});
    add("lap", typeid(CmLap), {{"remote-qpn", CmLap::remote_qpn},
        {"remote-cm-response-timeout", CmLap::remote_response_timeout}, {"local-lid", CmLap::local_lid},
        {"remote-lid", CmLap::remote_lid}, {"local-gid", CmLap::local_gid}, {"remote-gid", CmLap::remote_gid},
        {"flow-label", CmLap::flow_label}, {"traffic-class", CmLap::traffic_class}, {"hop-limit", CmLap::hop_limit},
        {"packet-rate", CmLap::packet_rate}, {"sl", CmLap::service_level}, {"subnet-local", CmLap::subnet_local},
        {"local-ack-timeout", CmLap::ack_timeout}, {"private-data", CmLap::private_data}});
    add("apr", typeid(CmApr), {{"information-length", CmApr::information_length}, {"status", CmApr::status},
        {"information", CmApr::information}, {"private-data", CmApr::private_data}});
    add("sidr-req", typeid(CmSidrReq), {{"p-key", CmSidrReq::pkey}, {"service-id", CmSidrReq::service_id},
        {"private-data", CmSidrReq::private_data}});
    add("sidr-rep", typeid(CmSidrRep), {{"status", CmSidrRep::status},
        {"information-length", CmSidrRep::information_length}, {"qpn", CmSidrRep::qpn},
        {"service-id", CmSidrRep::service_id}, {"q-key", CmSidrRep::qkey}, {"information", CmSidrRep::information},
        {"private-data", CmSidrRep::private_data}});
    // clang-format on
    return all;
}

std::string letters_and_digits(std::string_view text) {
    std::string plain;
    for (const char letter : text) {
        const auto code = static_cast<unsigned char>(letter);
        if (std::isalnum(code) != 0) plain += static_cast<char>(std::tolower(code));
    }
    return plain;
}

}  // namespace

std::optional<FieldInfo> NamedField::place_in(const Section& section) const {
    const BitRange bits{section.header_at * 8 + layout.first_bit(), layout.bits};
    if (section.header != header) return std::nullopt;
    const auto found = std::ranges::find(section.fields, bits, &ShownField::bits);
    return found != section.fields.end() ? std::optional{found->layout()} : std::nullopt;
}

std::optional<FieldInfo> NamedField::place_in(std::span<const Section> sections) const {
    const auto section = std::ranges::find(sections, header, &Section::header);
    return section != sections.end() ? place_in(*section) : std::nullopt;
}

std::span<const NamedField> named_fields() {
    static const std::vector<NamedField> all = list_named_fields();
    return all;
}

bool spells_id(std::string_view text, std::string_view id) {
    return letters_and_digits(text) == letters_and_digits(id);
}

std::optional<NamedField> find_number_field(std::string_view name) {
    const std::size_t dot = name.find('.');
    if (dot == std::string_view::npos) return std::nullopt;
    const auto found = std::ranges::find_if(named_fields(), [&](const NamedField& it) {
        return it.is_number() && spells_id(name.substr(0, dot), it.header_id) && spells_id(name.substr(dot + 1), it.id);
    });
    return found != named_fields().end() ? std::optional{*found} : std::nullopt;
}

std::string to_string(const NamedField& field) {
    return fmt::format("{}.{}", field.header_id, field.id);
}

}  // namespace rdmascope
