#include "replay/probe/packets/packets.hpp"

#include <fmt/format.h>

#include <ranges>

#include "engine/wire/conformance.hpp"
#include "engine/wire/editing/field_names.hpp"
#include "engine/wire/editing/seal.hpp"
#include "replay/probe/script/got.hpp"

namespace rdmascope::probes {
namespace {

using replay::Body;

constexpr std::size_t usual_payload = 64;
constexpr std::size_t largest_payload = 9000;

/// Each with the id of its field.
constexpr auto short_names = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"address", "virtual-address"},
    {"key", "r-key"},
    {"imm", "immediate-value"},
    {"swap", "swap-or-add-value"},
    {"add", "swap-or-add-value"},
    {"compare", "compare-value"},
    {"original", "original-value"},
    {"segment", "segment-number"},
    {"total", "payload-length-or-window-end"},
    {"window", "payload-length-or-window-end"},
});

std::vector<Section> sections_of(Bytes frame) {
    return dissect({.link = LinkType::ethernet, .bytes = frame});
}

[[noreturn]] void refuse_field(std::string_view name, std::string_view kind) {
    throw StatementError{fmt::format(
        "'{}' is not a field of {}; 'rdmascope rewrite --list-fields' lists the fields of each header", name, kind)};
}

/// An IPv4 address takes the last bytes of its GID.
Bytes fitted(Bytes value, const FieldInfo& field) {
    const bool is_ipv4 = value.size() == Gid{}.bytes.size() && field.size() == 4 && Gid::from(value).is_ipv4();
    if (!is_ipv4 && value.size() > field.size())
        throw StatementError{
            fmt::format("{} has {} bytes, but the value has {}", field.name, field.size(), value.size())};
    if (!is_ipv4 && value.size() < std::min(field.size(), Gid{}.bytes.size()) && field.size() <= Gid{}.bytes.size())
        throw StatementError{fmt::format("{} needs a value of {} bytes", field.name, field.size())};
    return is_ipv4 ? value.last(4) : value;
}

bool holds_bytes(const FieldInfo& field, std::string_view value, const Scope& scope) {
    return field.bits > 64 || (field.bits % 8 == 0 && scope.gives_bytes(value));
}

void set_field(MutableBytes frame, const FieldInfo& field, const Argument& argument, const Scope& scope) {
    const std::string text = argument.value.value_or("");
    if (holds_bytes(field, text, scope)) {
        const ByteVector value = scope.bytes(text, field.size());
        std::ranges::copy(fitted(value, field), frame.subspan(field.offset).begin());
        return;
    }
    const std::uint64_t value = scope.number(text);
    if (argument.adds) {
        field.store(frame, field.load(frame) + value);
    } else if (value <= field.all_ones()) {
        field.store(frame, value);
    } else {
        throw StatementError{fmt::format("{}={} does not fit the field's {} bits", argument.key, text, field.bits)};
    }
}

std::size_t usual_size(const OpcodeInfo& opcode, PathMtu mtu) {
    if (!opcode.has_payload) return 0;
    const PayloadBounds bounds = payload_bounds(opcode, mtu);
    return bounds.min == bounds.max ? bounds.max : usual_payload;
}

ByteVector management_transport(const Body& valid, Arguments& arguments, const Scope& scope) {
    ByteVector transport = to_vector(valid.bytes());
    const MutableBytes mad = MutableBytes{transport}.subspan(valid.opcode().payload_offset);
    // The class decides which headers follow.
    if (const auto kind = valid.mad() ? arguments.number("class", UINT8_MAX) : std::nullopt) {
        Editor<MadHeader>{mad}.set(MadHeader::management_class, static_cast<MadClass>(*kind));
        if (!has_oui(static_cast<MadClass>(*kind))) Editor<VendorMad>{mad}.set(VendorMad::oui, 0);
    }
    const auto message = valid.cm();
    const auto req = message ? message->as<CmReq>() : std::nullopt;
    if (const auto alternate = req ? arguments.text("alternate") : std::nullopt) {
        edit_cm<CmReq>(mad).set(CmReq::alternate_path, (*req)[CmReq::primary_path]);
        edit_path(mad, CmReq::alternate_path).set(CmPath::remote_gid, scope.bytes(*alternate, Gid{}.bytes.size()));
    }
    const MutableBytes room = mad.subspan(data_offset_in(mad));
    const ByteVector data = arguments.data(0, 0, room.size());
    if (data.size() > room.size())
        throw StatementError{fmt::format("this MAD has room for {} bytes of data", room.size())};
    std::ranges::copy(data, room.begin());
    return transport;
}

ByteVector data_transport(std::string_view kind, const Body& valid, Arguments& arguments, Qp& qp, const Scope& scope) {
    const OpcodeInfo& opcode = valid.opcode();
    Headers headers = valid.headers();
    const auto psn = arguments.text("psn");
    if (psn && scope.number(*psn) + Psn::modulus >= 2 * std::uint64_t{Psn::modulus})
        throw StatementError{"a PSN has 24 bits"};
    const RelativePsn usual_psn = opcode.is_response() ? qp.their_latest : qp.next_request;
    if (opcode.operation != Operation::congestion_notice || psn)
        headers.psn = (opcode.is_response() ? qp.their_start : qp.our_start) +
                      (psn ? static_cast<std::int64_t>(scope.number(*psn)) : usual_psn);

    Psn& first = opcode.is_response() ? qp.response_start : qp.request_start;
    if (opcode.starts_message()) first = headers.psn;
    const std::uint64_t carried =
        std::uint64_t{bytes_in(qp.mtu)} * static_cast<std::uint32_t>(std::max(headers.psn - first, 0));
    const ByteVector payload = arguments.data(kind == any_packet ? 0 : usual_size(opcode, qp.mtu), carried);
    if (payload.size() > largest_payload)
        throw StatementError{fmt::format("no packet holds more than {} bytes", largest_payload)};

    const std::size_t to_follow = opcode.ends_message() ? 0 : usual_payload;
    headers.length = static_cast<std::uint32_t>(opcode.has_payload ? payload.size() + to_follow : usual_payload);
    if (opcode.has<Reth>()) arguments.read("dma-length", headers.length, UINT32_MAX);
    if (const auto place = opcode.has<Reth>() || opcode.has<AtomicEth>() ? arguments.text("at") : std::nullopt) {
        headers.address = scope.number(*place);
        headers.key = static_cast<MemoryKey>(scope.number(place->substr(0, place->find_first_of("+-")) + ".key"));
    }
    if (!opcode.is_response() && opcode.operation != Operation::congestion_notice)
        qp.next_request = headers.psn - qp.our_start +
                          std::int64_t{opcode.operation == Operation::read ? packets_in(headers.length, qp.mtu) : 1};
    return build_transport(headers, payload);
}

/// Nothing if the check holds. Else what the packet has, unless its description tells that.
std::optional<std::string> check_packet(const Argument& check, const Received& packet, const Qp& qp, Scope& scope) {
    const std::string pattern = check.value.value_or("");
    const Body& body = packet.body;
    if (const auto offset = data_offset_of(check.key, scope)) return scope.difference(pattern, data_in(body), *offset);
    if (check.key == "psn" || check.key == "len") {
        const auto value = check.key == "psn" ? qp.psn_of(body) : static_cast<std::int64_t>(data_in(body).size());
        return scope.matches(pattern, static_cast<std::uint64_t>(value)) ? std::nullopt : std::optional{std::string{}};
    }
    const auto field = find_field_in(sections_of(packet.frame), check.key);
    if (!field) return got::missing(check.key);
    if (holds_bytes(*field, pattern, scope)) {
        const ByteVector given = scope.bytes(pattern, field->size());
        const Bytes wanted = fitted(given, *field);
        const Bytes found = clip(packet.frame, field->offset, wanted.size());
        return std::ranges::equal(wanted, found) ? std::nullopt : std::optional{got::bytes(check.key, found)};
    }
    if (pattern.find_first_not_of("0123456789abcdefABCDEFx") == std::string::npos &&
        scope.number(pattern) > field->all_ones())
        throw StatementError{fmt::format("{}={} does not fit the field's {} bits", check.key, pattern, field->bits)};
    const std::uint64_t value = field->load(packet.frame);
    if (scope.matches(pattern, value)) return std::nullopt;
    return got::number(check.key, value, pattern.find("0x") != std::string::npos);
}

/// These keys name no header field.
bool is_about_the_packet(std::string_view key, const Scope& scope) {
    return key == "psn" || key == "len" || data_offset_of(key, scope);
}

bool has_response_bit(std::uint64_t method) {
    return (method & 0x80) != 0;
}

auto sequence_of(const Body& body) {
    return std::pair{body.cm() || body.mad(), body.opcode().is_response()};
}

}  // namespace

std::optional<FieldInfo> find_field_in(std::span<const Section> sections, std::string_view name) {
    const std::size_t dot = name.find('.');
    std::string_view field = dot == std::string_view::npos ? name : name.substr(dot + 1);
    for (const auto& [short_name, full_name] : short_names) {
        if (field == short_name) field = full_name;
    }
    for (const Section& section : sections | std::views::reverse) {
        for (const NamedField& named : named_fields()) {
            const auto place = named.place_in(section);
            if (place && spells_id(field, named.id) &&
                (dot == std::string_view::npos || spells_id(name.substr(0, dot), named.header_id)))
                return place;
        }
    }
    return std::nullopt;
}

std::optional<std::size_t> data_offset_of(std::string_view key, const Scope& scope) {
    constexpr std::string_view at_offset = "data@";
    if (key.starts_with(at_offset)) return scope.number(key.substr(at_offset.size()));
    return key == "data" ? std::optional<std::size_t>{0} : std::nullopt;
}

ByteVector make_frame(std::string_view kind, Arguments arguments, Qp& qp, const Surroundings& around) {
    const Body valid = valid_packet(kind, qp, around.hosts);
    if (!valid.cm() && !valid.mad() && !qp.exists) throw StatementError{"this statement needs a 'qp' before it"};
    ByteVector transport = valid.cm() || valid.mad() ? management_transport(valid, arguments, around.scope)
                                                     : data_transport(kind, valid, arguments, qp, around.scope);
    const std::size_t cut = arguments.number("cut", transport.size()).value_or(0);
    EnvelopeFaults faults;
    constexpr std::uint8_t max_option_bytes = 40;
    arguments.read("ip-options", faults.ip_option_bytes, max_option_bytes);
    if (faults.ip_option_bytes % 4 != 0) throw StatementError{"ip-options takes a multiple of 4"};
    faults.icrc = one_of(arguments.text("icrc").value_or("good"), {"good", "bad"}) == 0 ? 0 : 1;
    transport.resize(transport.size() - cut);

    const ByteVector unedited = around.session.frame_around(transport, faults);
    ByteVector frame = unedited;
    const std::vector<Section> sections = sections_of(unedited);
    for (const Argument& argument : arguments.rest()) {
        const auto field = find_field_in(sections, argument.key);
        if (!field) refuse_field(argument.key, kind);
        set_field(frame, *field, argument, around.scope);
    }
    if (const auto before = decode(LinkType::ethernet, unedited)) {
        reseal(frame, *before, false);
        around.scope.define("ip_header",
                            to_vector(clip(frame, before->network_at, before->udp_at() - before->network_at)));
    }
    return frame;
}

PacketPattern::PacketPattern(std::string_view kinds, std::vector<Argument> checks, const Qp& qp,
                             const Surroundings& around)
    : kinds_{split(kinds, '|')}, checks_{std::move(checks)} {
    for (const std::string& kind : kinds_) examples_.push_back(valid_packet(kind, qp, around.hosts));
    for (const Argument& check : checks_) {
        const std::string pattern = check.value.value_or("");
        if (check.adds) throw StatementError{"only an injected packet takes +="};
        const bool is_plain = pattern.find_first_of("?|.") == std::string::npos;
        if (check.key == "psn" && is_plain && examples_.front().opcode().is_response())
            response_psn_ = static_cast<RelativePsn>(around.scope.number(pattern));
        if (check.key == "method" && is_plain && examples_.front().mad())
            is_mad_response_ = has_response_bit(around.scope.number(pattern));
        if (!around.session.is_dry_run()) continue;

        const auto has_it = [&](const Body& example) {
            const Received packet{.frame = around.session.frame_around(example.bytes()), .body = example};
            check_packet(check, packet, qp, around.scope);  // throws for a mistake in the pattern
            return is_about_the_packet(check.key, around.scope) || find_field_in(sections_of(packet.frame), check.key);
        };
        if (std::ranges::none_of(examples_, has_it)) refuse_field(check.key, kinds);
    }
}

std::optional<std::string> PacketPattern::difference(const Received& packet, const Qp& qp, Scope& scope) const {
    if (!is_of_its_kind(packet.body, qp)) return "";
    for (const Argument& check : checks_) {
        if (auto words = check_packet(check, packet, qp, scope)) return words;
    }
    return std::nullopt;
}

bool PacketPattern::is_of_its_kind(const Body& body, const Qp& qp) const {
    const std::string kind = kind_of(body, qp.config.service);
    return std::ranges::any_of(kinds_, [&](const std::string& it) { return it == kind || it == any_packet; });
}

bool PacketPattern::shares_sequence_with(const Body& body) const {
    if (const auto mad = body.mad(); mad && is_mad_response_ == !has_response_bit(raw((*mad)[MadHeader::method])))
        return false;
    return kinds_.front() == any_packet || std::ranges::any_of(examples_, [&](const Body& example) {
               return sequence_of(example) == sequence_of(body);
           });
}

}  // namespace rdmascope::probes
