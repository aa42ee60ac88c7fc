#include "replay/probe/packets/packet_words.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/wire/editing/field_names.hpp"
#include "replay/probe/packets/packets.hpp"

namespace rdmascope::probes {
namespace {

using replay::Body;

/// The runner fills these in, or other words give them.
constexpr auto live_fields = std::to_array<std::string_view>(
    {"bth.psn", "bth.pad-count", "deth.source-qp", "mad.tid", "cm.local-communication-id", "cm.remote-communication-id",
     "req.service-id", "req.local-ca-guid", "req.local-qpn", "req.starting-psn", "req.primary-path",
     "req.alternate-path", "rep.local-ca-guid", "rep.local-qpn", "rep.starting-psn", "dreq.remote-qpn",
     "sidr-req.service-id", "sidr-rep.qpn", "sidr-rep.service-id"});

struct Dissected {
    explicit Dissected(Bytes transport) : frame{build_frame({}, transport)}, sections{dissect({.bytes = frame})} {}

    ByteVector frame;
    std::vector<Section> sections;
};

std::string value_words(const FieldInfo& field, Bytes frame, const replay::Hosts& hosts) {
    if (field.bits <= 64)
        return fmt::format(fmt::runtime(field.load(frame) < 4096 ? "{}" : "{:#x}"), field.load(frame));
    const Bytes bytes = frame.subspan(field.offset, field.size());
    if (bytes.size() != Gid{}.bytes.size()) return fmt::format("hex:{:02x}", fmt::join(bytes, ""));
    if (Gid::from(bytes) == hosts.ours.address) return "us";
    return Gid::from(bytes) == hosts.peer.address ? "target" : to_string(Gid::from(bytes));
}

/// An alternate path starts as a copy of the primary one.
std::string field_words(const Body& body, const Body& valid, const replay::Hosts& hosts,
                        std::span<const std::string_view> settled) {
    const Dissected recorded{body.bytes()};
    const Dissected usual{valid.bytes()};
    std::string words;
    const auto bth = std::ranges::find(recorded.sections, std::type_index{typeid(Bth)}, &Section::header);
    for (const Section& section : std::span{bth, recorded.sections.end()}) {
        const bool is_alternate = section.header == typeid(AlternatePath);
        if (is_alternate) words += " alternate=target";
        for (const NamedField& named : named_fields()) {
            const auto place = named.place_in(section);
            if (!place) continue;
            const std::string field{named.id};
            const std::string name = to_string(named);
            if (field == "private-data" ||
                std::ranges::count(live_fields, name) + std::ranges::count(settled, name) > 0)
                continue;
            const std::string value = value_words(*place, recorded.frame, hosts);
            const auto there = find_field_in(usual.sections, is_alternate ? "primary-path." + field : name);
            if (name == "reth.dma-length" || (name == "mad.class" && body.mad())) {
                words += fmt::format(" {}={}", field, value);
            } else if (!there || value != value_words(*there, usual.frame, hosts)) {
                words += fmt::format(" {}={}", name, value);
            }
        }
    }
    return words;
}

std::string length_words(const Body& body, const Body& valid) {
    const std::size_t headers = valid.opcode().payload_offset;
    if (body.bytes().size() < headers) return fmt::format(" len=0 cut={}", headers - body.bytes().size());
    const Bytes padded = clip(body.bytes(), headers);
    const std::size_t pad = peek(body.bytes(), Bth::pad_count).value_or(0);
    if (padded.size() % 4 == 0 && pad <= padded.size())
        return padded.empty() && !valid.opcode().has_payload ? "" : data_words(padded.first(padded.size() - pad));
    return fmt::format("{} cut={} pad-count={}", data_words(padded), -padded.size() % 4, pad);
}

Bytes without_last_zeros(Bytes data) {
    while (!data.empty() && data.back() == 0) data = data.first(data.size() - 1);
    return data;
}

}  // namespace

std::string data_words(Bytes data) {
    std::string length = fmt::format(" len={}", data.size());
    if (data.empty()) return length;
    if (std::ranges::count(data, data.front()) == std::ssize(data))
        return length + (data.front() == 0 ? " data=zeros" : fmt::format(" data=fill:{:#04x}", data.front()));
    if (std::ranges::equal(data, ramp(data.front(), data.size())))
        return length + fmt::format(" data=ramp:{}", data.front());
    return length + fmt::format(" data=hex:{:02x}", fmt::join(without_last_zeros(data), ""));
}

std::string packet_words(const Body& body, const Qp& qp, const replay::Hosts& hosts,
                         std::span<const std::string_view> settled) {
    const Body valid = valid_packet(kind_of(body, qp.config.service), qp, hosts);
    if (!body.cm() && !body.mad()) return length_words(body, valid) + field_words(body, valid, hosts, settled);
    const Bytes data = without_last_zeros(data_in(body));
    return field_words(body, valid, hosts, settled) + (data.empty() ? "" : data_words(data));
}

std::string envelope_words(const EnvelopeFaults& faults, std::uint8_t traffic_class, bool is_ipv4) {
    std::string words;
    EnvelopeFaults others = faults;
    if (const auto error = std::exchange(others.udp_length, 0)) words += fmt::format(" udp.length+={}", error);
    if (const auto error = std::exchange(others.network_length, 0))
        words += fmt::format(" {}+={}", is_ipv4 ? "ipv4.total-length" : "ipv6.payload-length", error);
    if (const auto bytes = std::exchange(others.ip_option_bytes, {})) words += fmt::format(" ip-options={}", bytes);
    if (is_ipv4 && std::exchange(others.may_fragment, false)) words += " ipv4.df=0";
    if (is_ipv4 && std::exchange(others.more_fragments, false)) words += " ipv4.mf=1";
    if (is_ipv4 && std::exchange(others.ipv4_checksum, {}) != 0) words += " ipv4.checksum+=1";
    // Any other fault gets a packet dropped, as a wrong ICRC does.
    if (others.any()) words += " icrc=bad";
    if (traffic_class != 0)
        words += fmt::format(" {}={:#x}", is_ipv4 ? "ipv4.dscp-and-ecn" : "ipv6.traffic-class", traffic_class);
    return words;
}

}  // namespace rdmascope::probes
