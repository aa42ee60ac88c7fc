#include <random>

#include "tests/unit/support/exchange.hpp"

namespace rdmascope::test {
namespace {

using enum Position;

constexpr Duration timeout = timeout_of(QpPath{}.ack_timeout);

TEST(Requester, CutsAMessageAtThePathMtuAndCompletesOnItsAck) {
    Exchange x;
    EXPECT_THAT(x.post(Operation::send, 2049),
                ElementsAre("RC SEND First, PSN +0, 1024 bytes", "RC SEND Middle, PSN +1, 1024 bytes",
                            "RC SEND Last, PSN +2, 1 byte"));
    x.inject(ack(1));
    EXPECT_THAT(x.completions(), IsEmpty());
    x.inject(ack(2));
    EXPECT_THAT(x.completions(), ElementsAre("success 2049"));
    EXPECT_FALSE(x.device.next_deadline());
}

TEST(Requester, PostsABatchWholeOrNotAtAll) {
    Exchange x{{.send_depth = 3}};
    EXPECT_EQ(x.device.post_send(x.qp, std::vector<SendRequest>(4)), PostResult::queue_full);
    EXPECT_THAT(x.output(), IsEmpty());
    EXPECT_EQ(x.device.post_send(x.qp, std::vector<SendRequest>(3)), PostResult::posted);
    EXPECT_EQ(x.output().size(), 3);
}

TEST(Requester, GoesBackToTheNaksPsn) {
    Exchange x;
    x.post(Operation::write, 3000);
    EXPECT_THAT(x.inject(ack(1, Syndrome::sequence_error)),
                ElementsAre("RC WRITE Middle, PSN +1, 1024 bytes", "RC WRITE Last, PSN +2, 952 bytes"));
}

TEST(Requester, RetransmitsOnlyTheNaksPsnWithSelectiveRepeat) {
    Exchange x{{.ordering = Ordering::selective_repeat}};
    x.post(Operation::write, 3000);
    EXPECT_THAT(x.inject(ack(1, Syndrome::sequence_error)), ElementsAre("RC WRITE Middle, PSN +1, 1024 bytes"));
    x.inject(ack(2));
    EXPECT_THAT(x.completions(), ElementsAre("success 3000"));
}

TEST(Requester, PlacesReadResponsesOutOfOrder) {
    Exchange x{{.ordering = Ordering::any_order}};
    x.post(Operation::read, 3000);
    EXPECT_THAT(x.inject(read_response(2, 952, last)), IsEmpty());
    x.inject(read_response(1, mtu, middle));
    EXPECT_THAT(x.completions(), IsEmpty());
    x.inject(read_response(0, mtu, first));
    EXPECT_THAT(x.completions(), ElementsAre("success 3000"));
    EXPECT_EQ(x.memory(0, 3000), pattern(3000));
}

TEST(Requester, IgnoresAnAckForWhatItNeverSent) {
    Exchange x;
    x.post(Operation::send, 8);
    x.inject(ack(1));
    EXPECT_EQ(x.disposition, Disposition::stale_response);
    EXPECT_THAT(x.completions(), IsEmpty());
}

TEST(Requester, GivesUpAfterSevenRetries) {
    Exchange x;
    x.post(Operation::send, 8);
    x.post(Operation::send, 8);
    EXPECT_THAT(x.after(timeout - 1ns), IsEmpty());
    for (int retry = 0; retry < 7; ++retry) EXPECT_EQ(x.after(timeout).size(), 2);
    EXPECT_THAT(x.after(timeout), IsEmpty());
    EXPECT_THAT(x.completions(), ElementsAre("retry exceeded", "flushed"));
}

TEST(Requester, WaitsAsAnRnrNakAsksAndCountsThem) {
    Exchange x{{}, {.rnr_retry_count = 1}};
    x.post(Operation::send, 8);
    EXPECT_THAT(x.inject(ack(0, rnr_nak(0))), IsEmpty());
    EXPECT_THAT(x.after(655ms), IsEmpty());
    EXPECT_EQ(x.after(360us).size(), 1);
    x.inject(ack(0, rnr_nak(0)));
    EXPECT_THAT(x.completions(), ElementsAre("RNR retry exceeded"));
}

TEST(Requester, AsksAgainFromAMissingReadResponse) {
    for (const Position resumed_with : {first, middle}) {
        Exchange x;
        x.post(Operation::read, 3000);
        x.inject(read_response(0, mtu, first));
        EXPECT_THAT(x.inject(read_response(2, 952, last)), ElementsAre(HasSubstr("PSN +1, for 1976 bytes")));
        EXPECT_EQ(x.sent.back().headers().address, 0x1000 + mtu);
        x.inject(read_response(1, mtu, resumed_with));
        x.inject(read_response(2, 952, last));
        EXPECT_THAT(x.completions(), ElementsAre("success 3000"));
        EXPECT_EQ(x.memory(0, 3000), pattern(3000));
    }
}

TEST(Requester, AcceptsTheRestOfAReadWhoseFirstResponseOvertookARetry) {
    Exchange x;
    x.post(Operation::send, 8);
    x.post(Operation::read, mtu + 4);
    x.inject(ack(0, rnr_nak(1)));
    EXPECT_EQ(x.inject(read_response(1, mtu, Position::first)), Lines{"RC READ Request, PSN +2, for 4 bytes"});
    x.inject(read_response(2, 4));
    EXPECT_EQ(x.completions(), (Lines{"success 8", "success 1028"}));
}

TEST(Requester, KeepsToItsReadDepth) {
    Exchange x{{}, {.initiator_depth = 1}};
    x.post(Operation::fetch_add, 8);
    EXPECT_THAT(x.post(Operation::read, 8), IsEmpty());
    EXPECT_THAT(x.inject(atomic_ack(0, 99)), ElementsAre(HasSubstr("READ")));
    EXPECT_EQ(load_le(x.memory(0, 8)), 99);
}

TEST(Requester, ReportsWhyARequestFailed) {
    const std::array<std::pair<Draft, std::string>, 5> failures{
        {{ack(0, Syndrome::invalid_request), "remote invalid request error"},
         {ack(0, Syndrome::remote_access_error), "remote access error"},
         {ack(0, Syndrome::remote_operational_error), "remote operation error"},
         {atomic_ack(0, 1), "bad response"},
         {read_response(0, 60), "local length error"}}};
    for (const auto& [answer, status] : failures) {
        Exchange x;
        x.post(Operation::read, 64);
        x.inject(answer);
        EXPECT_THAT(x.completions(), ElementsAre(status));
    }
}

TEST(Requester, SendsItsOwnQkeyForOneWithTheTopBit) {
    Exchange x{{.service = Service::ud, .qkey = QKey{0x1234}}};
    x.post({.route = {0, client, client_mac}, .remote_qp = Qpn{0x100}, .qkey = QKey{0x80000000}});
    EXPECT_EQ(x.sent.at(0).headers().qkey, QKey{0x1234});
    EXPECT_THAT(x.completions(), ElementsAre("success 0"));
}

TEST(Requester, SkipsADatagramAboveTheMtuWithoutAnError) {
    Exchange x{{.service = Service::ud}};
    std::vector<SendRequest> requests;
    for (const std::uint64_t length : {4097U, 4096U, 5000U, 4097U, 10U})
        requests.push_back({.local = x.range(0, length), .route = {0, client, client_mac}, .remote_qp = Qpn{0x100}});
    ASSERT_EQ(x.device.post_send(x.qp, requests), PostResult::posted);
    EXPECT_EQ(x.output().size(), 2);
    EXPECT_THAT(x.completions(),
                ElementsAre("success 4097", "success 4096", "success 5000", "success 4097", "success 10"));
}

/// Joins a requester to a responder over a link that loses one frame in ten and doubles another.
void carry_lossily(Exchange& requester, Exchange& responder, std::mt19937& random) {
    const auto carry = [&](Exchange& from, Exchange& to) {
        from.output();
        const auto bodies = std::exchange(from.sent, {});
        for (const replay::Body& body : bodies) {
            ByteVector transport = to_vector(body.bytes());
            Editor<Bth>{transport}.set(Bth::dest_qp, to.qp.qpn());
            for (int copies = std::array{0, 2, 1, 1, 1, 1, 1, 1, 1, 1}.at(random() % 10); copies > 0; --copies)
                to.device.on_frame(to.now, build_frame(to.envelope, transport));
        }
        return !bodies.empty();
    };
    for (int round = 0; round < 200; ++round) {
        const bool asked = carry(requester, responder);
        if (!carry(responder, requester) && !asked) requester.after(timeout);
    }
}

TEST(Requester, DoesEachRequestOnceOverALossyLink) {
    for (std::uint32_t seed = 0; seed < 50; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random{seed};
        Exchange a;
        Exchange b;
        const auto post = [&](Operation operation, std::uint64_t local, std::uint64_t remote, std::uint64_t length) {
            a.post({.operation = operation,
                    .local = a.range(local, length),
                    .remote_address = b.region.address + remote,
                    .remote_key = b.region.key,
                    .swap_or_add = 3});
        };
        a.fill(0, pattern(3000));
        b.post_receive(100);
        post(Operation::write, 0, 1000, 3000);
        post(Operation::fetch_add, 8000, 8000, 8);
        post(Operation::read, 4000, 1000, 3000);
        post(Operation::send, 0, 0, 100);
        post(Operation::fetch_add, 8000, 8000, 8);
        carry_lossily(a, b, random);

        EXPECT_THAT(a.completions(),
                    ElementsAre("success 3000", "success 8", "success 3000", "success 100", "success 8"));
        EXPECT_THAT(b.completions(), ElementsAre("success 100"));
        EXPECT_EQ(a.memory(4000, 3000), pattern(3000));
        EXPECT_EQ(load_le(b.memory(8000, 8)), 6);
    }
}

}  // namespace
}  // namespace rdmascope::test
