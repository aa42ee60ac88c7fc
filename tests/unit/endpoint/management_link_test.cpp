// CM and the MAD layer of two devices, over a link that loses frames.

#include <random>

#include "tests/unit/support/exchange.hpp"
#include "tests/unit/support/mads.hpp"

namespace rdmascope::test {
namespace {

using enum CmEvent::Kind;

struct Link {
    struct End {
        End(const Gid& address, const Mac& mac, const Route& to_other)
            : device{{.mac = mac, .guid = mac.back(), .gids = GidTable{{{}, {address}}}}, mac.back()},
              route{to_other} {}

        Device device;
        Route route;
        CompletionQueue& completions = device.create_completion_queue(7);
        QueuePair& qp = device.create_qp({}, completions, completions);
    };

    explicit Link(Framing framing = Framing::roce_v2_ipv4) : hosts{envelope_for(framing)} {}

    /// What was sent, lost or not, until both are silent.
    Lines carry() {
        Lines lines;
        for (std::size_t before = SIZE_MAX; std::exchange(before, lines.size()) != lines.size();) {
            for (const auto& [from, to] : {std::pair{&active, &passive}, std::pair{&passive, &active}}) {
                while (const auto frame = from->device.poll_transmit(now)) {
                    lines.push_back(
                        describe(replay::Body{to_vector(decode(LinkType::ethernet, *frame).value().transport())}, {}));
                    if (!loses(lines.back())) to->device.on_frame(now, *frame);
                }
            }
        }
        return lines;
    }

    /// Goes on to the next timeout.
    Lines wait() {
        now = earliest(active.device.next_deadline(), passive.device.next_deadline()).value();
        active.device.on_timer(now);
        passive.device.on_timer(now);
        return carry();
    }

    void lose_once(const std::string& line) {
        loses = [line, is_due = true](const std::string& sent) mutable {
            return sent == line && std::exchange(is_due, false);
        };
    }

    void connect() {
        passive.device.cm().listen(service);
        active.device.cm().connect(active.qp, active.route, service, {});
    }

    Envelope hosts;
    End active{hosts.source, client_mac, {1, hosts.destination, server_mac}};
    End passive{hosts.destination, server_mac, {1, hosts.source, client_mac}};
    std::function<bool(const std::string&)> loses = [](const std::string&) { return false; };
    Time now{};
};

TEST(CmRetries, MakeGoodEachLostMessage) {
    for (const char* lost : {"CM REQ", "CM REP", "CM RTU"}) {
        Link link;
        link.lose_once(lost);
        link.connect();
        link.carry();
        auto request = link.passive.device.cm().poll_event();
        if (!request) {
            link.wait();
            request = link.passive.device.cm().poll_event();
        }
        link.passive.device.cm().accept(request.value().id, link.passive.qp, {});
        link.carry();
        if (link.passive.device.next_deadline()) link.wait();
        for (Link::End* end : {&link.active, &link.passive}) {
            EXPECT_EQ(end->device.cm().poll_event().value().kind, established) << lost;
            EXPECT_FALSE(end->device.cm().poll_event() || end->device.next_deadline()) << lost;
        }
    }
}

TEST(CmRetries, RunOut) {
    Link link;
    link.loses = [](const std::string&) { return true; };
    link.connect();
    std::size_t sent = link.carry().size();
    while (link.active.device.next_deadline()) sent += link.wait().size();
    EXPECT_EQ(sent, 16);
    EXPECT_EQ(link.now, 16 * timeout_of(20));
    EXPECT_EQ(link.active.device.cm().poll_event().value().kind, timed_out);
}

TEST(CmRetries, WaitLongerAfterAnMra) {
    Link link;
    link.connect();
    link.carry();
    EXPECT_THAT(link.wait(), ElementsAre("CM REQ", "CM MRA"));
    EXPECT_GT(link.active.device.next_deadline().value() - link.now, timeout_of(24));
    link.passive.device.cm().accept(link.passive.device.cm().poll_event().value().id, link.passive.qp, {});
    EXPECT_THAT(link.carry(), ElementsAre("CM REP", "CM RTU"));
}

TEST(Sidr, TellsTheQpOrThatThereIsNoService) {
    Link link;
    Device& asker = link.active.device;
    Device& teller = link.passive.device;
    asker.cm().resolve(link.active.route, default_pkey, service, {});
    link.carry();
    EXPECT_EQ(asker.cm().poll_event().value().sidr_status, SidrStatus::unsupported_service);

    teller.cm().listen(service);
    link.lose_once("CM SIDR_REQ");
    asker.cm().resolve(link.active.route, default_pkey, service, {});
    link.carry();
    link.wait();
    QueuePair& qp = teller.create_qp({.service = Service::ud, .qkey = QKey{0x42}}, link.passive.completions,
                                     link.passive.completions);
    teller.cm().accept(teller.cm().poll_event().value().id, qp, {});
    link.carry();
    const CmEvent told = asker.cm().poll_event().value();
    EXPECT_EQ(std::tuple(told.kind, told.remote_qp, told.qkey), std::tuple(established, qp.qpn(), QKey{0x42}));
}

ByteVector long_mad(MadMethod method, std::size_t data_size, std::size_t start = 0) {
    ByteVector mad = to_vector(clip(vendor_mad(method), 0, VendorMad::data.offset));
    Editor<Rmpp>{mad}.set(Rmpp::version, 1).set(Rmpp::type, RmppType::data).set(Rmpp::active, true);
    append(mad, pattern(data_size, start));
    return mad;
}

ByteVector data_of(const MadEvent& event) {
    return to_vector(clip(event.mad, VendorMad::data.offset));
}

TEST(MadLayer, KeepsApartTwoHostsThatAskEachOtherWithOneTid) {
    for (const Framing framing : {Framing::roce_v2_ipv4, Framing::roce_v2_ipv6}) {
        Link link{framing};
        const std::array ends{&link.active, &link.passive};
        for (Link::End* end : ends) {
            end->device.mads().serve(MadClass::first_vendor_with_oui);
            end->device.mads().send({end->route}, to_vector(vendor_mad(MadMethod::get)));
        }
        link.carry();
        for (std::size_t side = 0; side < 2; ++side) {
            MadLayer& mads = ends.at(side)->device.mads();
            mads.send(mads.poll_event().value().route, long_mad(MadMethod::get_response, 2000 + side, side));
        }
        link.carry();
        for (std::size_t side = 0; side < 2; ++side) {
            EXPECT_EQ(data_of(ends.at(side)->device.mads().poll_event().value()), pattern(2001 - side, 1 - side));
        }
    }
}

TEST(MadLayer, CarriesAnyLengthOverALossyLink) {
    std::mt19937 random{4791};
    for (const std::size_t size : {0U, 1U, 215U, 216U, 217U, 432U, 5000U, 40'000U}) {
        Link link;
        link.loses = [&](const std::string&) { return random() % 20 == 0; };
        MadLayer& receiver = link.passive.device.mads();
        receiver.serve(MadClass::first_vendor_with_oui);
        link.active.device.mads().send({link.active.route}, long_mad(MadMethod::send, size),
                                       {.timeout = 100ms, .count = 9});
        link.carry();
        while (link.active.device.next_deadline()) link.wait();
        EXPECT_EQ(data_of(receiver.poll_event().value()), pattern(size));
        EXPECT_FALSE(receiver.poll_event() || link.active.device.mads().poll_event());
    }
}

TEST(MadLayer, TimesOutAndTakesNoAnswerOfAnotherClass) {
    Link link;
    link.lose_once("MAD, class 0x30, method 0x01");
    link.active.device.mads().send({link.active.route}, to_vector(vendor_mad(MadMethod::get)), {.count = 0});
    link.passive.device.mads().send({link.passive.route}, get_response(7, MadClass::last_vendor_with_oui).payload);
    link.carry();
    EXPECT_FALSE(link.active.device.mads().poll_event());
    link.wait();
    EXPECT_EQ(link.active.device.mads().poll_event().value().kind, MadEvent::Kind::timed_out);
}

TEST(MadLayer, SaysThatAClassIsNotSupported) {
    Link link;
    link.active.device.mads().send({link.active.route}, to_vector(vendor_mad(MadMethod::get)));
    EXPECT_THAT(link.carry(),
                ElementsAre("MAD, class 0x30, method 0x01", "MAD, class 0x30, method 0x81, status 0x000c"));
}

}  // namespace
}  // namespace rdmascope::test
