#include <rapidcheck.h>

#include "engine/capture/hex_dump.hpp"
#include "engine/wire/icrc_diagnosis.hpp"
#include "tests/unit/support/packets.hpp"

namespace rdmascope::test {
namespace {

bool bit_at(Bytes bytes, std::size_t index) {
    return (bytes[index / 8] >> (7 - index % 8) & 1) != 0;
}

ByteVector any_bytes(std::size_t size) {
    return *rc::gen::container<ByteVector>(size, rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<Byte>()));
}

template <typename Value>
Value any_below(Value end) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Value>(0, end));
}

struct HeaderLayout {
    std::string_view name;
    std::size_t size;
    std::span<const FieldInfo> fields;
};

template <typename... Kinds>
std::vector<HeaderLayout> layouts_of() {
    return {{Kinds::name, Kinds::size, Kinds::fields}...};
}

std::vector<HeaderLayout> all_layouts() {
    return layouts_of<Ethernet, VlanTag, Ipv4, Grh, Ipv6Extension, Udp, Lrh, Bth, Rdeth, Deth, Xrceth, Feth, Reth,
                      AtomicEth, Aeth, AtomicAckEth, Immdt, Ieth, CnpBody, MadHeader, Rmpp, SaMad, VendorMad,
                      DirectedRouteMad, CmIds, CmPath, CmReq, CmMra, CmRej, CmRep, CmRtu, CmDreq, CmDrep, CmLap, CmApr,
                      CmSidrReq, CmSidrRep, RdmaCmHeader>();
}

TEST(Fields, SettingOneChangesItsBitsAndNoOthers) {
    EXPECT_TRUE(rc::check([] {
        const ByteVector noise = any_bytes(mad_size);
        const std::uint64_t value = load_be(any_bytes(8));
        for (const HeaderLayout& layout : all_layouts()) {
            for (const FieldInfo& field : layout.fields) {
                if (field.bits > 64) continue;
                ByteVector bytes = to_vector(clip(noise, 0, layout.size));
                field.store(bytes, value);
                // Bit by bit near the field, with none of its own arithmetic; by bytes further off.
                ByteVector expected = to_vector(clip(noise, 0, layout.size));
                for (std::size_t bit = 0; bit < field.bits; ++bit) {
                    const std::size_t at = field.offset * 8 + field.skip + bit;
                    if (bit_at(expected, at) != ((value >> (field.bits - 1 - bit) & 1) != 0))
                        expected[at / 8] ^= static_cast<Byte>(0x80 >> at % 8);
                }
                RC_ASSERT(bytes == expected);
                RC_ASSERT(field.load(bytes) == (value & field.all_ones()));
            }
        }
    }));
}

TEST(Fields, LieWithinTheirHeaderAndDoNotOverlap) {
    for (const HeaderLayout& layout : all_layouts()) {
        std::vector<int> owners(layout.size * 8);
        for (const FieldInfo& field : layout.fields) {
            ASSERT_LE(field.first_bit() + field.bits, owners.size()) << layout.name << " " << field.name;
            for (std::size_t bit = 0; bit < field.bits; ++bit)
                ASSERT_EQ(++owners[field.first_bit() + bit], 1) << layout.name << " " << field.name;
        }
    }
}

TEST(Fields, ClearingResv6aKeepsTheQpn) {
    ByteVector bth{0x04, 0, 0xFF, 0xFF, 0xBF, 0x12, 0x34, 0x56, 0x80, 0, 0, 1};
    Editor<Bth>{bth}.set(Bth::resv6a, 0);
    EXPECT_THAT(bth, ElementsAre(0x04, 0, 0xFF, 0xFF, 0x80, 0x12, 0x34, 0x56, 0x80, 0, 0, 1));
}

TEST(Psn, WrapsAndCountsHalfWayRoundAsBehind) {
    EXPECT_EQ(Psn{0xFFFFFF} + 1, Psn{0});
    EXPECT_EQ(Psn{1} - Psn{0xFFFFFF}, 2);
    EXPECT_EQ(Psn{0xFFFFFF} - Psn{1}, -2);
    EXPECT_GT(Psn{0x7FFFFF} - Psn{0}, 0);
    EXPECT_LT(Psn{0x800000} - Psn{0}, 0);
}

TEST(Opcodes, HaveTheHeaderLengthsOfTheSpecification) {
    constexpr std::array<std::pair<int, int>, 24> lengths{
        {{0x00, 0},  {0x03, 4},  {0x06, 16}, {0x0B, 20}, {0x0C, 16}, {0x0D, 4},  {0x0E, 0},  {0x11, 4},
         {0x12, 12}, {0x13, 28}, {0x17, 4},  {0x1C, 20}, {0x1D, 16}, {0x2B, 20}, {0x44, 12}, {0x4A, 28},
         {0x51, 8},  {0x55, 12}, {0x64, 8},  {0x65, 12}, {0x81, 16}, {0xA4, 4},  {0xB1, 4},  {0xB4, 32}}};
    for (const auto& [code, length] : lengths)
        EXPECT_EQ(info(static_cast<Opcode>(code)).payload_offset, 12 + length) << code;
    for (const int reserved : {0x15, 0x18, 0x1F, 0x2C, 0x31, 0x60, 0x66, 0x82, 0xB5})
        EXPECT_EQ(info(static_cast<Opcode>(reserved)).operation, Operation::unknown) << reserved;
    EXPECT_TRUE(info(Opcode{0x44}).is_opaque() && info(Opcode{0xC6}).is_opaque());
}

TEST(Packets, DecodeToWhatWasBuiltForEveryOpcodeAndFraming) {
    EXPECT_TRUE(rc::check([] {
        const Framing framing = all_framings.at(any_below(all_framings.size()));
        ByteVector noise = any_bytes(64);
        const ByteVector payload = any_bytes(any_below<std::size_t>(80));
        for (int code = 0; code < 256; ++code) {
            noise[0] = static_cast<Byte>(code);
            const Headers headers = read_headers(noise);
            const ByteVector frame = build_frame(envelope_for(framing), build_transport(headers, payload));
            const auto decoded = decode(link_type_of(framing), frame);
            RC_ASSERT(decoded && decoded->framing == framing && decoded->icrc == IcrcStatus::good &&
                      !decoded->faults.any());
            RC_ASSERT(read_headers(decoded->transport()) == headers);
            RC_ASSERT(decoded->opcode.is_opaque() || to_vector(decoded->payload()) == payload);
        }
    }));
}

TEST(Packets, CutAnywhereAreNeverCalledFaulty) {
    for (const Framing framing : all_framings) {
        const ByteVector frame = build_frame(envelope_for(framing), write(0, 61).transport());
        for (std::size_t size = 0; size < frame.size(); ++size) {
            const ByteVector cut = to_vector(clip(frame, 0, size));
            const auto decoded = decode(link_type_of(framing), cut);
            EXPECT_FALSE(decoded && decoded->faults.any()) << to_string(framing) << " cut to " << size;
        }
    }
}

TEST(Icrc, AgreesWithKnownValues) {
    const std::string write_only =
        "0a2024870087b1b3000dec2a 01710a1c015d400238f27a050000000e bb884d85fd5cfba4728bc0690ed40000";
    const std::array<std::pair<LinkType, std::string>, 3> samples{{
        {LinkType::infiniband, "7012375c000e17d2" + write_only + "9625b75a 45fa"},
        {LinkType::infiniband,
         "7013375c001817d2 6000000000300010 00000000000001250000000000000026 00000000000001170000000000000096" +
             write_only + "b67d1ed1 b148"},
        {LinkType::ip,
         "66aa1b2c00381140 20010db800000000000000000000000a 20010db8000000000000000000000014 c8f112b700380000" +
             write_only + "ed820c2c"},
    }};
    for (const auto& [link, hex] : samples) {
        const ByteVector frame = read_hex_dump(hex, link).at(0).bytes;
        const Packet decoded = decode(link, frame).value();
        EXPECT_EQ(decoded.icrc, IcrcStatus::good) << hex;
        EXPECT_EQ(decoded.faults.vcrc, 0) << hex;
        EXPECT_EQ(decoded.payload_length(), 14);
    }
}

/// An IPv4 frame has its IP header at 14, UDP at 34 and the BTH at 42.
class IcrcDiagnoses : public testing::Test {
protected:
    IcrcDiagnosis diagnosis() const { return diagnose_icrc(decode(LinkType::ethernet, frame).value()); }

    /// The ICRC's input, masked here by hand.
    ByteVector masked() const {
        ByteVector input(8, 0xFF);
        append(input, clip(frame, 14, frame.size() - 14 - icrc_size));
        for (const std::size_t at : {1U, 8U, 10U, 11U, 26U, 27U, 32U}) input[8 + at] = 0xFF;
        return input;
    }

    IcrcMistakes mistakes_with(std::uint32_t icrc) {
        store_le(MutableBytes{frame}.last(icrc_size), icrc);
        EXPECT_EQ(diagnosis().cause, IcrcCause::miscalculated);
        return diagnosis().mistakes;
    }

    ByteVector frame = build_frame(envelope_for(Framing::roce_v2_ipv4), write(0, 61).transport());
};

TEST_F(IcrcDiagnoses, FindEveryFlippedBitFromTheBthOn) {
    for (std::size_t at = 42; at < frame.size(); ++at) {
        for (int bit = 0; bit < 8 && at != 46; ++bit) {
            const auto mask = static_cast<Byte>(1 << bit);
            frame[at] ^= mask;
            const IcrcDiagnosis found = diagnosis();
            EXPECT_TRUE(found.cause == IcrcCause::flipped_bit && found.place.offset == at && found.bit == mask)
                << at << " " << bit;
            frame[at] ^= mask;
        }
    }
}

TEST_F(IcrcDiagnoses, SolveForARewrittenSourcePort) {
    Editor<Udp>{frame, 34}.set(Udp::source_port, 0x1234);
    EXPECT_EQ(diagnosis().cause, IcrcCause::rewritten_field);
    EXPECT_EQ(diagnosis().original, 0xC000);
    EXPECT_THAT(describe(diagnosis()), HasSubstr("source port 49152"));
}

TEST_F(IcrcDiagnoses, SolveForARewrittenIpIdentification) {
    Editor<Ipv4>{frame, 14}.set(Ipv4::identification, 0xBEEF);
    EXPECT_EQ(diagnosis().cause, IcrcCause::rewritten_field);
    EXPECT_EQ(diagnosis().place, (ByteRange{18, 2}));
    EXPECT_EQ(diagnosis().original, 0);
}

TEST_F(IcrcDiagnoses, NameTheMistakesOfAHomeMadeIcrc) {
    const ByteVector input = masked();
    const std::uint32_t right = crc32_of(input);
    ASSERT_EQ(load_le(Bytes{frame}.last(icrc_size)), right);
    EXPECT_EQ(mistakes_with(crc32_of(clip(input, 8))), IcrcMistakes{.prefix = IcrcMistakes::Prefix::missing});
    EXPECT_EQ(mistakes_with(__builtin_bswap32(right)), IcrcMistakes{.bytes_swapped = true});
    EXPECT_EQ(mistakes_with(~right), IcrcMistakes{.not_inverted = true});
    EXPECT_EQ(mistakes_with(crc32_of(clip(input, 0, input.size() - 3))), IcrcMistakes{.pad_left_out = true});

    ByteVector with_ttl = input;
    with_ttl[8 + 8] = frame[14 + 8];
    EXPECT_TRUE(mistakes_with(__builtin_bswap32(crc32_of(with_ttl))).bytes_swapped);
    EXPECT_THAT(describe(diagnosis()), HasSubstr("TTL"));
}

TEST_F(IcrcDiagnoses, InventNoCauseForScatteredDamage) {
    frame[80] ^= 0x5A;
    frame[100] ^= 0x33;
    EXPECT_EQ(diagnosis().cause, IcrcCause::unknown);
}

}  // namespace
}  // namespace rdmascope::test
