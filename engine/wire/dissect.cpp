#include "engine/wire/dissect.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "engine/wire/cm.hpp"
#include "engine/wire/icrc_diagnosis.hpp"
#include "engine/wire/packet.hpp"
#include "engine/wire/pause.hpp"
#include "engine/wire/sflow.hpp"

namespace rdmascope {
namespace {

std::string show_run(Bytes bytes) {
    if (bytes.size() == Mac{}.size()) return fmt::format("{:02x}", fmt::join(bytes, ":"));
    if (bytes.size() == Gid{}.bytes.size()) return to_string(Gid::from(bytes));
    return fmt::format("{} bytes", bytes.size());
}

std::string show_value(const FieldInfo& field, Bytes header) {
    constexpr std::size_t mac_bits = 48;
    if (field.bits > 64 || field.bits == mac_bits) return show_run(header.subspan(field.offset, field.size()));
    const std::uint64_t value = field.load(header);
    if (value < 10) return std::to_string(value);
    return field.bits > 32 ? fmt::format("{:#x}", value) : fmt::format("{0} ({0:#x})", value);
}

class Dissector {
public:
    explicit Dissector(Bytes frame) : frame_{frame} {}

    /// For an sFlow sample, which ends before its frame does.
    void read_from(Bytes frame) { frame_ = frame; }

    template <typename Header>
    void add(std::size_t at, std::string summary = {}) {
        const Bytes header = clip(frame_, at, Header::size);
        if (header.empty()) return;
        Section section{{Header::name, BitRange::of({at, header.size()}), std::move(summary)}, {}, typeid(Header), at};
        for (const FieldInfo& field : Header::fields) {
            if (field.offset + field.size() <= header.size())
                section.fields.push_back(
                    {field.name, {at * 8 + field.first_bit(), field.bits}, show_value(field, header)});
        }
        // Some headers extend another, and count their offsets from its start.
        if (!sections_.empty() && sections_.back().bits.first == section.bits.first && !section.fields.empty()) {
            const std::size_t end = section.bits.end();
            section.bits = {section.fields.front().bits.first, end - section.fields.front().bits.first};
        }
        sections_.push_back(std::move(section));
    }

    void add_bytes(std::string_view name, std::size_t at, std::size_t size, std::string summary = {}) {
        const std::size_t held = clip(frame_, at, size).size();
        if (size == 0 || at > frame_.size()) return;
        if (summary.empty())
            summary = fmt::format("{} bytes{}", size, held < size ? fmt::format(", {} captured", held) : "");
        sections_.push_back({{name, BitRange::of({at, held}), std::move(summary)}});
    }

    /// Puts words in place of the number of a field of the latest header.
    void reword(const FieldInfo& field, std::string words) {
        if (sections_.empty()) return;
        auto& fields = sections_.back().fields;
        const BitRange bits{sections_.back().header_at * 8 + field.first_bit(), field.bits};
        if (const auto found = std::ranges::find(fields, bits, &ShownField::bits); found != fields.end())
            found->value = std::move(words);
    }

    std::size_t end() const { return sections_.empty() ? 0 : sections_.back().bits.end() / 8; }
    std::vector<Section> take() && { return std::move(sections_); }

private:
    Bytes frame_;
    std::vector<Section> sections_;
};

void add_envelope(Dissector& out, const Packet& packet) {
    const std::size_t network_start = packet.is_infiniband() ? packet.lrh_at() : packet.network_at;
    out.add_bytes("outer headers", out.end(), packet.ethernet_at.value_or(network_start) - out.end());
    if (packet.ethernet_at) out.add<Ethernet>(*packet.ethernet_at);
    const auto announces_vlan = [&] {
        const auto type = static_cast<EtherType>(load_be(packet.frame.first(out.end()).last(sizeof(EtherType))));
        return type == EtherType::vlan || type == EtherType::service_vlan || type == EtherType::legacy_service_vlan;
    };
    while (packet.ethernet_at && announces_vlan()) out.add<VlanTag>(out.end());
    out.add_bytes("tags and labels", out.end(), network_start - out.end());

    const std::string route = to_string(packet.source) + " to " + to_string(packet.destination);
    if (packet.is_infiniband()) out.add<Lrh>(packet.lrh_at(), packet.framing == Framing::ib_local ? route : "");
    if (packet.framing == Framing::roce_v2_ipv4) {
        out.add<Ipv4>(packet.network_at, route);
        out.reword(Ipv4::source, to_string(packet.source));
        out.reword(Ipv4::destination, to_string(packet.destination));
    } else if (packet.framing == Framing::roce_v2_ipv6) {
        out.add<Ipv6Header>(packet.network_at, route);
    } else if (packet.framing != Framing::ib_local) {
        out.add<Grh>(packet.network_at, route);
    }
    if (!packet.is_roce_v2()) return;
    out.add_bytes("IP options", out.end(), packet.udp_at() - std::min(out.end(), packet.udp_at()));
    out.add<Udp>(packet.udp_at());
}

void add_cm(Dissector& out, const CmMessage& message, std::size_t at) {
    const auto add_if_it_is = [&]<typename... Bodies>(Bodies...) {
        ((message.kind == Bodies::kind ? out.add<Bodies>(at) : void()), ...);
    };
    out.add<CmIds>(at, std::string{to_string(message.kind)});
    add_if_it_is(CmReq{}, CmMra{}, CmRej{}, CmRep{}, CmRtu{}, CmDreq{}, CmDrep{}, CmLap{}, CmApr{}, CmSidrReq{},
                 CmSidrRep{});
    if (const auto reason = message.get(CmRej::reason)) out.reword(CmRej::reason, describe(*reason));
    // A SIDR_REQ has its service ID at the same place.
    if (const auto service = service_asked_in(message)) out.reword(CmReq::service_id, describe(*service));
    const auto req = message.as<CmReq>();
    if (req) out.add<PrimaryPath>(at + CmReq::primary_path.offset);
    if (req && has_alternate_path(*req)) out.add<AlternatePath>(at + CmReq::alternate_path.offset);
}

void add_payload(Dissector& out, const Packet& packet) {
    const std::size_t at = packet.payload_at();
    const Bytes payload = packet.payload();
    if (!packet.is_mad() || payload.size() < MadHeader::size) {
        out.add_bytes("payload", at, packet.payload_length());
        return;
    }
    out.add<MadHeader>(at);
    if (const auto message = CmMessage::in(payload)) {
        add_cm(out, *message, at + MadHeader::size);
        return;
    }
    if (active_rmpp_in(payload)) out.add<Rmpp>(at);
    out.add_bytes("data", out.end(), at + packet.payload_length() - out.end());
}

void add_transport(Dissector& out, const Packet& packet) {
    const std::string opcode = packet.has_bth ? to_string(packet.opcode.code) : "cut short";
    out.add<Bth>(packet.bth_at, opcode);
    if (!packet.has_bth) return;
    out.reword(Bth::opcode, fmt::format("{:#04x}, {}", raw(packet.opcode.code), opcode));
    out.reword(Bth::dest_qp, fmt::format("{:#x}", raw(packet.dest_qp)));
    for_each_extension_header([&]<typename Header>(Header) {
        if (!packet.header<Header>()) return;
        const bool is_aeth = std::is_same_v<Header, Aeth>;
        out.add<Header>(packet.bth_at + packet.opcode.offset_of<Header>(), is_aeth ? to_string(packet.syndrome()) : "");
        if (is_aeth)
            out.reword(Aeth::syndrome,
                       fmt::format("{:#04x}, {}", raw(packet.syndrome()), to_string(packet.syndrome())));
    });
    add_payload(out, packet);
    if (packet.pad_fits()) out.add_bytes("padding", packet.icrc_at() - packet.pad_count, packet.pad_count);
    if (packet.icrc == IcrcStatus::unchecked) return;
    const std::uint64_t icrc = load_be(clip(packet.frame, packet.icrc_at(), icrc_size));
    out.add_bytes("ICRC", packet.icrc_at(), icrc_size,
                  packet.icrc == IcrcStatus::good
                      ? fmt::format("{:#010x}, right", icrc)
                      : fmt::format("{:#010x}, expected {:#010x}", icrc, icrc ^ in_wire_order(packet.faults.icrc)));
}

std::string describe(const Pause& pause) {
    std::vector<std::string> parts;
    for (std::size_t priority = 0; priority < priorities; ++priority) {
        if (const auto quanta = pause.quanta.at(priority))
            parts.push_back(fmt::format("{}{} quanta",
                                        pause.is_per_priority ? fmt::format("priority {}: ", priority) : "", *quanta));
    }
    return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace

std::vector<Section> dissect(const Frame& frame) {
    Dissector out{frame.bytes};
    if (const auto packet = decode(frame)) {
        add_envelope(out, *packet);
        add_transport(out, *packet);
        if (packet->end < frame.bytes.size()) out.add_bytes("trailer", packet->end, frame.bytes.size() - packet->end);
        return std::move(out).take();
    }
    if (const std::vector<Packet> samples = sampled_packets(frame); !samples.empty()) {
        for (const Packet& sample : samples) {
            out.read_from(sample.frame);
            add_envelope(out, sample);
            add_transport(out, sample);
        }
        return std::move(out).take();
    }
    if (frame.link == LinkType::ethernet) out.add<Ethernet>(0);
    const auto pause = decode_pause(frame);
    out.add_bytes(pause ? "pause" : "not RDMA", out.end(), frame.bytes.size() - out.end(),
                  pause ? describe(*pause) : "");
    return std::move(out).take();
}

}  // namespace rdmascope
