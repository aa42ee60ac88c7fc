#include "tests/unit/support/exchange.hpp"

namespace rdmascope::test {
namespace {

const Gid stranger = gid("192.0.2.99");
const Gid second_address = gid("192.0.2.3");

TEST(GidTable, FindsAnEntryBehindEveryMixOfHoles) {
    const std::array<GidEntry, 4> fillers{
        {{}, {server, GidType::roce_v2, false}, {server, GidType::roce_v1}, {stranger}}};
    for (std::size_t mix = 0; mix < 256; ++mix) {
        std::vector<GidEntry> entries;
        for (std::size_t rest = mix; entries.size() < 4; rest /= 4) entries.push_back(fillers.at(rest % 4));
        EXPECT_EQ(GidTable{entries}.find(server, GidType::roce_v2), std::nullopt);
        entries.push_back({server});
        EXPECT_EQ(GidTable{entries}.find(server, GidType::roce_v2), 4);
        EXPECT_EQ(GidTable{entries}.find(Gid{}, GidType::roce_v2), std::nullopt);
    }
}

/// Its addresses lie behind holes.
class Listener : public testing::Test {
protected:
    Listener() { device.cm().listen(service); }

    /// The reject reason, or 0 if the request reaches the application.
    int reason_for(const Mad& request) {
        device.on_frame({}, build_frame(envelope_for(Framing::roce_v2_ipv4), management(request).transport()));
        const auto frame = device.poll_transmit({});
        EXPECT_NE(frame.has_value(), device.cm().poll_event().has_value());
        if (!frame) return 0;
        const CmMessage rej = CmMessage::in(decode(LinkType::ethernet, *frame).value().payload()).value();
        EXPECT_EQ(rej.remote_id, client_id);
        EXPECT_EQ(rej.tid, TransactionId{7});
        return raw(rej.get(CmRej::reason).value());
    }

    Device device{server_port({{}, {stranger, GidType::roce_v2, false}, {server}, {}, {second_address}}), 1};
    Mad mad = req(Qpn{0x100});
};

TEST_F(Listener, RejectsForTheFirstFaultWithItsExactReason) {
    edit_cm<CmReq>(mad)
        .set(CmReq::service_id, ServiceId{9})
        .set(CmReq::pkey, PKey{0x8001})
        .set(CmReq::path_mtu, PathMtu{6});
    edit_path(mad, CmReq::primary_path).set(CmPath::remote_gid, stranger.bytes);
    edit_path(mad, CmReq::alternate_path).set(CmPath::remote_gid, stranger.bytes);
    EXPECT_EQ(reason_for(mad), 8);
    edit_cm<CmReq>(mad).set(CmReq::service_id, service);
    EXPECT_EQ(reason_for(mad), 12);
    edit_path(mad, CmReq::primary_path).set(CmPath::remote_gid, server.bytes);
    EXPECT_EQ(reason_for(mad), 34) << "a bad P_Key is no bad GID";
    edit_cm<CmReq>(mad).set(CmReq::pkey, default_pkey);
    EXPECT_EQ(reason_for(mad), 26);
    edit_cm<CmReq>(mad).set(CmReq::path_mtu, PathMtu::mtu1024);
    EXPECT_EQ(reason_for(mad), 18);
    edit_path(mad, CmReq::alternate_path).set(CmPath::remote_gid, second_address.bytes);
    EXPECT_EQ(reason_for(mad), 0);
}

TEST_F(Listener, DoesNotTakeAnEmptyEntryForTheZeroGid) {
    edit_path(mad, CmReq::primary_path).set(CmPath::remote_gid, {});
    EXPECT_EQ(reason_for(mad), 12);
}

TEST_F(Listener, RejectsAQpnThatIsStillConnectedAsStale) {
    EXPECT_EQ(reason_for(mad), 0);
    Mad again = mad;
    edit_cm<CmIds>(again).set(CmIds::local, CommunicationId{5});
    device.on_frame({}, build_frame(envelope_for(Framing::roce_v2_ipv4), management(again).transport()));
    const ByteVector frame = device.poll_transmit({}).value();
    EXPECT_EQ(CmMessage::in(decode(LinkType::ethernet, frame).value().payload()).value().get(CmRej::reason),
              RejectReason::stale_connection);
}

class TwoDevices : public testing::Test {
protected:
    struct End {
        End(const Gid& address, const Mac& mac, std::uint32_t seed)
            : device{{.mac = mac, .guid = seed, .gids = GidTable{{{}, {address}}}}, seed} {}

        Device device;
        CompletionQueue& completions = device.create_completion_queue(7);
        QueuePair& qp = device.create_qp({}, completions, completions);
    };

    /// Carries frames until both are silent.
    Lines carry() {
        Lines lines;
        for (std::size_t before = SIZE_MAX; std::exchange(before, lines.size()) != lines.size();) {
            for (const auto& [from, to] : {std::pair{&active, &passive}, std::pair{&passive, &active}}) {
                while (const auto frame = from->device.poll_transmit({})) {
                    lines.push_back(
                        describe(replay::Body{to_vector(decode(LinkType::ethernet, *frame).value().transport())}, {}));
                    to->device.on_frame({}, *frame);
                }
            }
        }
        return lines;
    }

    CmEvent request() {
        passive.device.cm().listen(service);
        id = active.device.cm().connect(active.qp, {1, server, server_mac}, service, {.private_data = {1, 2, 3}});
        EXPECT_THAT(carry(), ElementsAre("CM REQ"));
        return passive.device.cm().poll_event().value();
    }

    End active{client, client_mac, 1};
    End passive{server, server_mac, 2};
    CommunicationId id{};
};

TEST_F(TwoDevices, ConnectSendAndDisconnect) {
    const CmEvent requested = request();
    EXPECT_THAT(to_vector(clip(requested.private_data, 0, 4)), ElementsAre(1, 2, 3, 0));
    ASSERT_TRUE(passive.device.cm().accept(requested.id, passive.qp, {}));
    EXPECT_THAT(carry(), ElementsAre("CM REP", "CM RTU"));

    ASSERT_EQ(passive.qp.post_receive(std::vector<ReceiveRequest>(2)), PostResult::posted);
    ASSERT_EQ(active.device.post_send(active.qp, std::vector<SendRequest>(1)), PostResult::posted);
    EXPECT_THAT(carry(), ElementsAre("RC SEND Only, 0 bytes", "ACK"));

    active.device.cm().disconnect(id);
    EXPECT_THAT(carry(), ElementsAre("CM DREQ", "CM DREP"));
    EXPECT_EQ(passive.completions.pop().status, CompletionStatus::success);
    EXPECT_EQ(passive.completions.pop().status, CompletionStatus::flushed);
}

TEST_F(TwoDevices, CloseWhenTheirDreqsCross) {
    const CmEvent requested = request();
    passive.device.cm().accept(requested.id, passive.qp, {});
    carry();
    active.device.cm().disconnect(id);
    passive.device.cm().disconnect(requested.id);
    EXPECT_THAT(carry(), testing::UnorderedElementsAre("CM DREQ", "CM DREQ", "CM DREP", "CM DREP"));
    for (End* end : {&active, &passive}) {
        EXPECT_EQ(end->device.cm().poll_event().value().kind, CmEvent::Kind::established);
        EXPECT_EQ(end->device.cm().poll_event().value().kind, CmEvent::Kind::disconnected);
        EXPECT_FALSE(end->device.cm().poll_event());
    }
}

TEST_F(TwoDevices, PassOnAnApplicationsReject) {
    passive.device.cm().reject(request().id, RejectReason::consumer, ByteVector{9});
    carry();
    const CmEvent event = active.device.cm().poll_event().value();
    EXPECT_EQ(event.reason, RejectReason::consumer);
    EXPECT_EQ(event.private_data.at(0), 9);
}

}  // namespace
}  // namespace rdmascope::test
