// The planner, the player against the built-in endpoint, and the player of side channels.

#include "replay/planner/planner.hpp"
#include "replay/player/needs.hpp"
#include "replay/player/tcp/side_player.hpp"
#include "tests/fuzz/sample.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/unit/support/playing.hpp"

namespace rdmascope::fuzz {
namespace {

// A short trace may rightly stand for millions of packets, which would take all of the fuzzer's time.
constexpr std::int32_t widest_psn_range = 2000;
constexpr std::size_t max_played_frames = 2000;

std::optional<Address> first_receiver(std::span<const Frame> frames) {
    for (const Frame& frame : frames) {
        if (const auto packet = decode(frame)) return packet->destination;
    }
    return std::nullopt;
}

/// A CM message counts as a response, since it states the first PSN that its sender expects.
std::optional<Psn> psn_in(const replay::Body& body) {
    if (body.opcode().is_connected()) return body.headers().psn;
    const auto message = body.cm();
    if (!message) return std::nullopt;
    return message->kind == CmKind::req ? message->get(CmReq::starting_psn) : message->get(CmRep::starting_psn);
}

/// The planner would make up every packet in between.
bool has_distant_psns(const replay::Trace& trace) {
    if (std::ranges::any_of(trace.connections, [](const ConnectionSummary& it) { return it.coverage < 0.01; }))
        return true;
    std::map<std::pair<std::optional<ConnectionId>, bool>, Psn> firsts;
    return std::ranges::any_of(all_packets_of(trace), [&](const replay::TracePacket& packet) {
        const auto psn = psn_in(packet.body);
        if (!psn) return false;
        const OpcodeInfo& opcode = packet.body.opcode();
        const bool is_from_responder = opcode.is_response() || !opcode.is_connected();
        const Psn first =
            firsts.try_emplace({packet.connection, packet.is_ours == is_from_responder}, *psn).first->second;
        return std::abs(*psn - first) > widest_psn_range;
    });
}

void play(const replay::Plan& plan) {
    std::size_t frames = 0;
    test::play_plan(plan, 1, [&](Time /*time*/, Bytes /*frame*/) {
        if (++frames > max_played_frames) throw FrameLimitReached{};
    });
}

/// The peer's recorded TCP segments stand in for the live ones.
void play_side_channels(const replay::Plan& plan, std::span<const Frame> frames) {
    const replay::Hosts hosts{{plan.our_address}, {plan.peer_address}};
    replay::Translation translation{plan, hosts, {}};
    replay::SidePlayer player{plan, hosts, hosts, {}, std::chrono::seconds{1}};
    for (const replay::Step& step : plan.steps) {
        if (const auto* tcp = std::get_if<replay::TcpStep>(&step.action)) player.perform(*tcp);
    }
    for (const Frame& frame : frames) {
        if (const auto segment = read_tcp_segment(find_innermost(frame.link, frame.bytes)))
            player.on_segment({}, *segment, translation);
        while (player.poll_transmit({})) continue;
    }
}

}  // namespace

void run_replay(Bytes input) {
    Sample sample = Sample::from(input);
    const std::vector<Frame> frames = sample.numbered_frames();
    replay::TraceRecorder recorder{sample.choose(1) != 0 ? first_receiver(frames) : std::nullopt, std::nullopt};
    const auto peer = static_cast<replay::PeerKind>(sample.choose(2));
    if (peer == replay::PeerKind::application) recorder.keep_tcp();
    const AnalysisOptions options = sample.choose_analysis();
    Analyser analyser{options, recorder};
    analyser.add(frames);
    analyser.finish();
    if (analyser.totals().rdma_packets == 0) return;

    unless_refused([&] {
        const replay::Trace trace = std::move(recorder).take(analyser);
        if (has_distant_psns(trace)) return;
        replay::Remarks remarks;
        const replay::Plan plan = plan_replay(trace, {options, peer}, remarks);
        if (peer == replay::PeerKind::builtin) play(plan);
        if (peer == replay::PeerKind::agent) needs_of(plan);
        if (peer == replay::PeerKind::application) play_side_channels(plan, frames);
    });
}

}  // namespace rdmascope::fuzz
