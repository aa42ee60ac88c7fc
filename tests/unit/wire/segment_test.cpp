// Which VLANs and tunnels make up a packet's segment, and how wrapped packets are shown.
#include "engine/capture/hex_text.hpp"
#include "engine/wire/dissect.hpp"
#include "tests/unit/support/packets.hpp"

namespace rdmascope::test {
namespace {

/// A RoCE packet from its IPv4 header on, after these headers.
ByteVector roce_after(const std::string& headers) {
    ByteVector frame = read_hex_text(headers, 1).at(0).bytes;
    append(frame, clip(build_frame(envelope_for(Framing::roce_v2_ipv4), send(0).transport()), Ethernet::size));
    return frame;
}

Segment segment_after(const std::string& headers) {
    return decode(LinkType::ethernet, roce_after(headers)).value().segment;
}

std::string ethernet_with(const std::string& tags) {
    return "020000000001 020000000002 " + tags + " 0800 ";
}

std::string outer_ip(const std::string& protocol) {
    return ethernet_with("8100 0009") + "4500ffff 00000000 40" + protocol + "0000 0a000001 0a000002 ";
}

std::string outer_vxlan() {
    return outer_ip("11") + "c000 12b5 ffff 0000 08000000 00002a00 ";
}

TEST(Segment, HasTheVlansOfThePacketsOwnHeader) {
    EXPECT_TRUE(segment_after(ethernet_with("")).empty());
    EXPECT_TRUE(segment_after(ethernet_with("8100 6000")).empty());
    EXPECT_EQ(segment_after(ethernet_with("8100 6005")), Segment{.vlan = 5});
    EXPECT_EQ(segment_after(ethernet_with("88a8 0007 8100 6005")), (Segment{.vlan = 5, .outer_vlan = 7}));
    EXPECT_EQ(segment_after(ethernet_with("88a8 0007 8100 6000")), Segment{.vlan = 7});
}

TEST(Segment, HasTheIdOfAnOverlay) {
    EXPECT_EQ(segment_after(outer_vxlan() + ethernet_with("8100 0005")), (Segment{.vlan = 5, .tunnel_id = 42}));
    EXPECT_EQ(segment_after(outer_ip("11") + "c000 17c1 ffff 0000 00000800 00002b00"), Segment{.tunnel_id = 43});
    EXPECT_EQ(segment_after(outer_ip("2f") + "20000800 00001234"), Segment{.tunnel_id = 0x1234});
    for (const std::string flow_id : {"00", "7f"}) {
        EXPECT_EQ(segment_after(outer_ip("2f") + "20006558 005000" + flow_id + ethernet_with("")),
                  Segment{.tunnel_id = 0x5000});
    }
}

TEST(Segment, LeavesOutAMirrorAndAllAroundIt) {
    const std::string erspan = outer_ip("2f") + "300088be 00000077 00000001 1003000100000000 ";
    EXPECT_TRUE(segment_after(erspan + ethernet_with("")).empty());
    EXPECT_TRUE(segment_after(outer_vxlan() + erspan + ethernet_with("")).empty());
    EXPECT_TRUE(segment_after(outer_ip("11") + "c000 9090 ffff 0000 0100000101" + ethernet_with("")).empty());
    EXPECT_EQ(segment_after(erspan + outer_vxlan() + ethernet_with("")), Segment{.tunnel_id = 42});
}

TEST(Dissect, ShowsNoOtherTagAsAVlan) {
    const ByteVector frame = roce_after(ethernet_with("8100 0005 d28b 0001 0020 0001 00000002"));
    std::vector<std::string_view> names;
    for (const Section& section : dissect({.bytes = frame})) names.push_back(section.name);
    EXPECT_THAT(names, ElementsAre("Ethernet", "VLAN", "tags and labels", "IPv4", "UDP", "BTH", "payload", "ICRC"));
}

}  // namespace
}  // namespace rdmascope::test
