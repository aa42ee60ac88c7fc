// Each test makes one frame twice, with other secrets, and expects the same anonymous bytes from both. So not even a
// checksum of a secret gets out. Every byte is a secret unless a table here, which is written from the specifications
// and not from the allow-list, names it as public.
#include <fmt/format.h>

#include <random>

#include "engine/wire/editing/mapper.hpp"
#include "engine/wire/editing/samples.hpp"
#include "tests/unit/support/packets.hpp"

namespace rdmascope::test {
namespace {

class Secrets {
public:
    explicit Secrets(unsigned seed) : random_{seed} {}

    /// Even, and from 2 to 126, so that every address is a host's.
    ByteVector bytes(std::size_t size) {
        ByteVector secret(size);
        for (Byte& byte : secret) byte = static_cast<Byte>(2 + 2 * (random_() % 63));
        return secret;
    }

    /// Bytes in hex, with ?? for a secret one.
    ByteVector from_hex(std::string_view text) {
        std::string digits{text};
        std::erase(digits, ' ');
        ByteVector all = bytes(digits.size() / 2);
        for (std::size_t at = 0; at < all.size(); ++at) {
            if (digits[2 * at] != '?') all[at] = static_cast<Byte>(std::stoul(digits.substr(2 * at, 2), nullptr, 16));
        }
        return all;
    }

    Envelope envelope(Framing framing) {
        const std::size_t size = framing == Framing::roce_v2_ipv4 ? 4 : 16;
        Envelope envelope = envelope_for(framing);
        envelope.source = Gid::from(bytes(size));
        envelope.destination = Gid::from(bytes(size));
        copy_bytes(bytes(6), envelope.source_mac);
        copy_bytes(bytes(6), envelope.destination_mac);
        return envelope;
    }

private:
    std::mt19937 random_;
};

struct PacketKind {
    std::string name;
    std::size_t size = 0;  ///< from the BTH through the padding
    std::vector<ByteRange> public_bytes;
    std::vector<std::pair<std::size_t, Byte>> fixed_bytes;

    ByteVector transport(Secrets& secrets) const {
        ByteVector bytes = secrets.bytes(size);
        for (const auto& [at, count] : public_bytes) copy_bytes(pattern(count, at), MutableBytes{bytes}.subspan(at));
        copy_bytes(std::array<Byte, 12>{0, 0x40, 0xFF, 0xFF, 0, 0, 0, 0x11, 0, 0, 0, 9}, bytes);
        for (const auto& [at, value] : fixed_bytes) bytes.at(at) = value;
        return bytes;
    }
};

PacketKind kind_with_opcode(Byte code) {
    const OpcodeInfo& opcode = info(Opcode{code});
    PacketKind kind{to_string(opcode.code), opcode.payload_offset + 12U, {}, {{0, code}, {1, 0x70}}};
    const auto reveal = [&]<typename Header>(Header, std::size_t size) {
        if (opcode.has<Header>() && !opcode.is_opaque())
            kind.public_bytes.push_back({opcode.offset_of<Header>(), size});
    };
    reveal(Deth{}, 8);
    reveal(Xrceth{}, 4);
    reveal(Feth{}, 4);
    reveal(Reth{}, 16);
    reveal(AtomicEth{}, 12);
    reveal(Aeth{}, 4);
    reveal(Ieth{}, 4);
    return kind;
}

constexpr std::size_t mad_at = 20;
constexpr std::size_t cm_body_at = mad_at + 24;

PacketKind mad_of_class(Byte management_class) {
    return {fmt::format("MAD of class {:#x}", management_class),
            mad_at + 256,
            {{12, 8}, {mad_at, 18}, {mad_at + 20, 4}},
            {{0, 0x64}, {7, 1}, {mad_at + 1, management_class}}};
}

/// The ranges count from the start of the body.
PacketKind cm_message(Byte attribute, std::initializer_list<ByteRange> public_bytes) {
    PacketKind kind = mad_of_class(7);
    kind.name = fmt::format("CM attribute {:#x}", attribute);
    kind.fixed_bytes.insert(kind.fixed_bytes.end(), {{mad_at + 16, 0}, {mad_at + 17, attribute}});
    for (const auto& [at, size] : public_bytes) kind.public_bytes.push_back({cm_body_at + at, size});
    return kind;
}

PacketKind for_rdma_cm(PacketKind request, std::size_t private_data_at, Byte ip_version) {
    const std::size_t header_at = cm_body_at + private_data_at;
    request.name += fmt::format(" for rdma_cm over IPv{}", ip_version);
    for (std::size_t at = cm_body_at + 8; const int byte : {0, 0, 0, 0, 1, 6, 0x11, 0x44})
        request.fixed_bytes.emplace_back(at++, byte);
    request.public_bytes.push_back({header_at, 4});
    request.fixed_bytes.emplace_back(header_at + 1, ip_version << 4);
    return request;
}

PacketKind plain_req() {
    return cm_message(0x10, {{0, 4}, {5, 3}, {28, 28}, {88, 12}, {132, 8}});
}

std::vector<PacketKind> every_mad() {
    std::vector<PacketKind> kinds;
    for (const int management_class : {0x01, 0x03, 0x04, 0x05, 0x06, 0x08, 0x0A, 0x21, 0x30, 0x81}) {
        PacketKind& kind = kinds.emplace_back(mad_of_class(static_cast<Byte>(management_class)));
        if (management_class == 0x30) kind.public_bytes.push_back({mad_at + 37, 3});
        if (management_class != 0x03 && management_class != 0x30) continue;
        PacketKind segment = kind;
        segment.public_bytes.push_back({mad_at + 24, 12});
        segment.fixed_bytes.emplace_back(mad_at + 26, 1);
        kinds.push_back(segment);
    }
    const PacketKind sidr_req = cm_message(0x17, {{0, 6}});
    const PacketKind rej = cm_message(0x12, {{0, 12}});
    PacketKind rej_with_gid = rej;
    rej_with_gid.fixed_bytes.insert(rej_with_gid.fixed_bytes.end(), {{cm_body_at + 10, 0}, {cm_body_at + 11, 12}});
    kinds.insert(
        kinds.end(),
        {cm_message(0x01, {}), plain_req(), for_rdma_cm(plain_req(), 140, 4), for_rdma_cm(plain_req(), 140, 6),
         cm_message(0x11, {{0, 10}}), rej, rej_with_gid, cm_message(0x13, {{0, 28}}), cm_message(0x14, {{0, 8}}),
         cm_message(0x15, {{0, 11}}), cm_message(0x16, {{0, 8}}), sidr_req, for_rdma_cm(sidr_req, 16, 4),
         cm_message(0x18, {{0, 6}, {8, 3}, {20, 4}}), cm_message(0x19, {{0, 8}, {12, 4}, {20, 4}, {56, 8}}),
         cm_message(0x1A, {{0, 10}}), cm_message(0x1B, {{0, 8}}), cm_message(0x1C, {{0, 8}})});
    return kinds;
}

std::optional<ByteVector> anonymous(const Frame& frame, bool keeps_payloads = false) {
    Mapper mapper{{.anonymises = true, .keeps_payloads = keeps_payloads}};
    const auto mapped = mapper.apply(frame);
    return mapped ? std::optional{to_vector(mapped->bytes)} : std::nullopt;
}

/// Also for every length that a capture may cut the frame to.
void expect_no_leak(const std::string& name, LinkType link, const std::function<ByteVector(Secrets&)>& make) {
    Secrets some{1};
    Secrets others{2};
    const ByteVector one = make(some);
    const ByteVector other = make(others);
    ASSERT_NE(one, other) << name;
    ASSERT_TRUE(anonymous({.link = link, .bytes = one})) << name;
    for (std::size_t size = 0; size <= one.size(); ++size) {
        const auto cut = [&](Bytes all) {
            return Frame{.link = link, .bytes = all.first(size), .cut_off = all.size() - size};
        };
        ASSERT_EQ(anonymous(cut(one)), anonymous(cut(other))) << name << ", cut to " << size << " bytes";
    }
}

ByteVector joined(ByteVector first, Bytes second) {
    append(first, second);
    return first;
}

ByteVector secret_send(Secrets& secrets, Framing framing = Framing::roce_v2_ipv4, const EnvelopeFaults& faults = {}) {
    return build_frame(secrets.envelope(framing), kind_with_opcode(0x05).transport(secrets), faults);
}

void expect_no_leak_from(const PacketKind& kind, Framing framing) {
    expect_no_leak(kind.name + " in " + std::string{to_string(framing)}, link_type_of(framing), [&](Secrets& secrets) {
        const ByteVector transport = kind.transport(secrets);
        const ByteVector frame = build_frame(secrets.envelope(framing), transport);
        return joined(frame, secrets.bytes(8));
    });
}

TEST(Anonymise, NoOpcodeLeaksAtAnyLength) {
    for (unsigned code = 0; code < 256; ++code)
        expect_no_leak_from(kind_with_opcode(static_cast<Byte>(code)), all_framings.at(code % all_framings.size()));
}

TEST(Anonymise, NoMadLeaksAtAnyLength) {
    for (std::size_t turn = 0; const PacketKind& kind : every_mad())
        expect_no_leak_from(kind, all_framings.at(turn++ % all_framings.size()));
}

TEST(Anonymise, NoWrapperLeaks) {
    const std::string macs = "???????????? ????????????";
    const auto in_ip = [&](std::string_view protocol) {
        return fmt::format("{} 0800 45?? 0000 ???? 4000 ??{} ???? ???????? ????????", macs, protocol);
    };
    const auto in_udp = [&](std::string_view port) { return fmt::format("{} ???? {} 0000 ????", in_ip("11"), port); };
    // What comes before the whole Ethernet frame.
    for (const std::string& wrapper :
         {in_udp("12b5") + "08?????? ????????", in_udp("12b6") + "0c????03 ????????",
          in_udp("17c1") + "0100 6558 ???????? ????????", in_udp("9090") + "01 00 0001 0a02???? 01",
          in_ip("2f") + "2000 6558 ????????", in_ip("2f") + "1000 88be ???????? 10?????? ????????",
          in_ip("2f") + "1000 22eb ???????? 20?????? ???????? ????0001 ???????? ????????"}) {
        expect_no_leak(wrapper, LinkType::ethernet, [&](Secrets& secrets) {
            const ByteVector outer = secrets.from_hex(wrapper);
            return joined(outer, secret_send(secrets));
        });
    }
    // What comes before the IP header.
    using enum LinkType;
    for (const auto& it : std::vector<std::pair<LinkType, std::string>>{
             {linux_cooked, "???? ???? ???? ???????????????? 0800"},
             {linux_cooked2, "0800 ???? ???????? ???? ?? ?? ????????????????"},
             {ethernet, macs + "88a8 0005 8100 6007 0800"},
             {ethernet, macs + "8926 ???????? 8100 6007 0800"},
             {ethernet, macs + "d28b 0001 0010 ???????????????? 0800"},
             {ethernet, macs + "8847 ???????? ????01??"},
             {ethernet, in_ip("04")}}) {
        expect_no_leak(it.second, it.first, [&](Secrets& secrets) {
            const ByteVector outer = secrets.from_hex(it.second);
            return joined(outer, clip(secret_send(secrets), Ethernet::size));
        });
    }
}

TEST(Anonymise, NoIpOptionOrExtensionHeaderLeaks) {
    const std::string udp = "c000 12b7 0020 ???? 0440ffff 00000011 00000009 ???????????????? ????????";
    const std::string address(32, '?');
    for (const std::string& frame :
         {"47 00 003c 0001 4000 4011 ???? ???????? ???????? 8307???????????? " + udp,
          fmt::format(
              "60000000 0050 0040 {0} {0} 2b00???????????? 2c02????????????{0} 3c??0000???????? 1100???????????? {1}",
              address, udp)})
        expect_no_leak(frame, LinkType::ip, [&](Secrets& secrets) { return secrets.from_hex(frame); });
}

TEST(Anonymise, NoPauseFrameLeaks) {
    const std::string padding(48, '?');
    for (const std::string_view body : {"0001 ffff", "0101 ??08 ???? ???? ???? 0123 ???? ???? ???? ????"}) {
        const std::string frame = fmt::format("???????????? ???????????? 8808 {} {}", body, padding);
        expect_no_leak(frame, LinkType::ethernet, [&](Secrets& secrets) { return secrets.from_hex(frame); });
    }
    Secrets secrets{1};
    EXPECT_EQ(anonymous({.bytes = secrets.from_hex("???????????? ???????????? 0806" + padding)}), std::nullopt);
}

TEST(Anonymise, WhatLiesBehindAShortLengthIsHidden) {
    const PacketKind req = for_rdma_cm(plain_req(), 140, 4);
    for (std::int32_t missing = 4; missing < 280; missing += 12) {
        const auto anonymous_with = [&](unsigned seed) {
            Secrets secrets{seed};
            const ByteVector transport = req.transport(secrets);
            return anonymous({.bytes = build_frame(secrets.envelope(Framing::roce_v2_ipv4), transport,
                                                   {.network_length = -missing, .udp_length = -missing, .icrc = 3})});
        };
        EXPECT_EQ(anonymous_with(1), anonymous_with(2)) << missing;
    }
}

TEST(Anonymise, AWrongChecksumKeepsItsCauseAndTellsNothingElse) {
    using Damage = std::function<void(MutableBytes, const Packet&)>;
    const auto with_icrc = [](const std::function<std::uint32_t(const Packet&)>& icrc) -> Damage {
        return [=](MutableBytes frame, const Packet& it) { store_le(frame.subspan(it.icrc_at(), 4), icrc(it)); };
    };
    std::vector<std::pair<IcrcCause, Damage>> damages{
        {IcrcCause::zero, with_icrc([](const Packet&) { return 0; })},
        {IcrcCause::unknown, with_icrc([](const Packet&) { return 0xDEADBEEF; })},
        {IcrcCause::flipped_bit, [](MutableBytes frame, const Packet& it) { frame[it.network_at + 19] ^= 4; }},
        {IcrcCause::flipped_bit, [](MutableBytes frame, const Packet& it) { frame[it.payload_at()] ^= 1; }},
        // It makes a WRITE of a SEND, and so a RETH of its payload.
        {IcrcCause::flipped_bit, [](MutableBytes frame, const Packet& it) { frame[it.bth_at] ^= 2; }}};
    using Prefix = IcrcMistakes::Prefix;
    for (const IcrcMistakes& mistakes : std::vector<IcrcMistakes>{{.prefix = Prefix::missing},
                                                                  {.prefix = Prefix::zeros, .bytes_swapped = true},
                                                                  {.unmasked = 6},
                                                                  {.masked_with_zeros = true},
                                                                  {.pad_left_out = true, .not_inverted = true}})
        damages.emplace_back(IcrcCause::miscalculated,
                             with_icrc([=](const Packet& it) { return miscalculated_icrc(it, mistakes); }));

    for (const Framing framing : {Framing::roce_v2_ipv4, Framing::roce_v2_ipv6, Framing::ib_global}) {
        for (std::size_t index = 0; index < damages.size(); ++index) {
            const LinkType link = link_type_of(framing);
            const auto damaged = [&](unsigned seed) {
                Secrets secrets{seed};
                PacketKind send = kind_with_opcode(0x04);
                send.size += 16;
                const ByteVector transport = send.transport(secrets);
                ByteVector frame = build_frame(secrets.envelope(framing), transport);
                const ByteVector intact = frame;
                damages[index].second(frame, decode(link, intact).value());
                return frame;
            };
            const ByteVector frame = damaged(1);
            const ByteVector hidden = anonymous({.link = link, .bytes = frame}).value();
            SCOPED_TRACE(fmt::format("damage {} in {}", index, to_string(framing)));
            EXPECT_EQ(hidden, anonymous({.link = link, .bytes = damaged(2)}));
            const IcrcDiagnosis diagnosis = diagnose_icrc(decode(link, hidden).value());
            EXPECT_EQ(diagnosis.cause, damages[index].first);
            EXPECT_EQ(describe(diagnosis), describe(diagnose_icrc(decode(link, frame).value())));
        }
    }
}

TEST(Anonymise, OffloadedChecksumsAndTheFcsTellNothing) {
    expect_no_leak("offload", LinkType::ethernet, [](Secrets& secrets) {
        ByteVector frame = secret_send(secrets);
        Editor<Ipv4>{frame, 14}.set(Ipv4::checksum, 0);
        Editor<Udp>{frame, 34}.set(Udp::checksum, internet_checksum_of(clip(frame, 26, 8)));
        frame.resize(frame.size() + 4);
        store_le(MutableBytes{frame}.last(4), crc32_of(clip(frame, 0, frame.size() - 4)));
        const ByteVector hidden = anonymous({.bytes = frame}).value();
        EXPECT_EQ(load_le(Bytes{hidden}.last(4)), crc32_of(clip(hidden, 0, hidden.size() - 4)));
        EXPECT_NE(decode(LinkType::ethernet, hidden).value().faults.ipv4_checksum, 0);
        return frame;
    });
}

TEST(Anonymise, SamplesStaySamples) {
    const auto datagram = [](Secrets& secrets) {
        SflowBuilder builder;
        builder.add({.bytes = clip(secret_send(secrets), 0, 62), .cut_off = 12}, 4096);
        builder.add({.bytes = secrets.bytes(64)}, 4096);
        builder.add({.bytes = secret_send(secrets)}, 0);
        ByteVector frame = builder.frame();
        for (const ByteRange place : {ByteRange{0, 12}, {26, 8}, {50, 16}, {78, 8}, {90, 16}})
            copy_bytes(secrets.bytes(place.size), MutableBytes{frame}.subspan(place.offset));
        return frame;
    };
    expect_no_leak("sFlow", LinkType::ethernet, datagram);
    Secrets secrets{1};
    const ByteVector hidden = anonymous({.bytes = datagram(secrets)}).value();
    const std::vector<SflowSample> samples = rdma_samples_in({.bytes = hidden});
    ASSERT_EQ(samples.size(), 2);
    EXPECT_EQ(std::tuple(samples[0].rate, samples[0].frame.cut_off, samples[1].rate), std::tuple(4096, 12, 0));
}

TEST(Anonymise, KeptPayloadsDoNotKeepTheAddressesOfACutRequest) {
    Secrets secrets{1};
    const ByteVector transport = for_rdma_cm(plain_req(), 140, 4).transport(secrets);
    const ByteVector frame = build_frame(secrets.envelope(Framing::roce_v2_ipv4), transport);
    constexpr std::size_t header_at = 42 + cm_body_at + 140;
    for (std::size_t size = header_at; size <= frame.size(); ++size) {
        const ByteVector kept =
            anonymous({.bytes = clip(frame, 0, size), .cut_off = frame.size() - size}, true).value();
        for (const std::size_t address_at : {header_at + 16, header_at + 32})
            ASSERT_TRUE(std::ranges::search(kept, clip(frame, address_at, 4)).empty()) << size;
        ASSERT_TRUE(std::ranges::equal(clip(kept, header_at + 36, 56), clip(clip(frame, 0, size), header_at + 36, 56)));
    }
}

TEST(Anonymise, AStandInIsNeverAnAddressThatTheUserChose) {
    const Address chosen{gid("198.18.0.1")};
    Mapper mapper{{.addresses = {{Address{server}, chosen}}, .anonymises = true}};
    const ByteVector frame = build_frame(envelope_for(Framing::roce_v2_ipv4), send(0).transport());
    const Packet packet = decode(mapper.apply({.bytes = frame}).value()).value();
    EXPECT_EQ(to_string(packet.source) + " " + to_string(packet.destination), "198.18.0.2 198.18.0.1");
}

}  // namespace
}  // namespace rdmascope::test
