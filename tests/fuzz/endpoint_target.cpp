// The built-in endpoint behind `serve`, in the place of the host that the first packet goes to.

#include "engine/wire/headers.hpp"
#include "replay/serve/server.hpp"
#include "tests/fuzz/sample.hpp"
#include "tests/fuzz/targets.hpp"

namespace rdmascope::fuzz {
namespace {

/// Gives the server the QP and the region that the frames expect, as a user would.
std::optional<replay::ServeOptions> server_for(std::span<const Frame> frames) {
    std::optional<replay::ServeOptions> options;
    for (const Frame& frame : frames) {
        const auto packet = decode(frame);
        if (!packet || !packet->has_bth || !packet->destination.gid()) continue;
        if (!options) {
            options = {.host = {*packet->destination.gid()}, .receive_size = 4096};
            options->region.length = 16384;
            std::ranges::copy(clip(frame.bytes, 0, options->host.mac.size()), options->host.mac.begin());
        }
        if (packet->destination.gid() != options->host.address || is_management(packet->dest_qp)) continue;

        const Service service = packet->opcode.service;
        replay::FixedQps& fixed = options->fixed;
        if (fixed.qpns.empty() && (service == Service::rc || service == Service::uc || service == Service::ud)) {
            fixed = {
                .qpns = {packet->dest_qp}, .service = service, .receive_psn = packet->psn, .send_psn = packet->psn};
            if (service != Service::ud) fixed.peer_qpns = {Qpn{0x99}};
        }
        if (packet->header<Reth>() || packet->header<AtomicEth>()) {
            const Headers headers = read_headers(packet->transport());
            options->region.address = headers.address % (std::uint64_t{1} << 63);
            options->region.key = headers.key;
            break;
        }
    }
    return options;
}

void drain(replay::Server& server, Time now) {
    constexpr std::size_t max_frames = 10'000;
    for (std::size_t count = 0; const auto frame = server.poll_transmit(now); ++count) {
        require(count < max_frames, "the endpoint never stops sending");
        const auto packet = decode(LinkType::ethernet, *frame);
        require(packet && packet->icrc == IcrcStatus::good && packet->pad_fits(), "the endpoint sent a broken packet");
    }
    while (const auto entry = server.poll_log()) require(!entry->text.empty(), "the log has an empty entry");
}

/// An RNR NAK may be retried for ever, so only the first few timers run.
void run_timers(replay::Server& server, Time& now, Time until) {
    for (int timer = 0; timer < 12 && server.next_deadline().value_or(Time::max()) < until; ++timer) {
        now = std::max(now, server.next_deadline().value_or(now));
        server.on_timer(now);
        drain(server, now);
    }
}

}  // namespace

void run_endpoint(Bytes input) {
    Sample sample = Sample::from(input);
    const std::vector<Frame> frames = sample.numbered_frames();
    auto options = server_for(frames);
    if (!options) return;
    options->fixed.mtu = sample.choose_analysis().path_mtu.value_or(PathMtu::mtu1024);
    options->sinks = sample.choose(1) != 0;
    options->greetings = sample.choose(2);
    if (sample.choose(1) != 0) options->disconnect_after = 1;
    if (sample.choose(1) != 0) options->port = 7174;

    std::optional<replay::Server> server;
    if (!unless_refused([&] { server.emplace(*options, 1); })) return;
    Time now{};
    for (const Frame& frame : frames) {
        run_timers(*server, now, frame.time);
        now = std::max(now, frame.time);
        server->on_frame(now, frame.bytes);
        drain(*server, now);
    }
    run_timers(*server, now, Time::max());
}

}  // namespace rdmascope::fuzz
