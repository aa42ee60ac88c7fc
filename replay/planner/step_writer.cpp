#include "replay/planner/step_writer.hpp"

#include "replay/planner/addressing.hpp"

namespace rdmascope::replay {

void StepWriter::write(std::span<const QpPacketRef> order) {
    for (const QpPacketRef& ref : order) {
        const auto& [qp, packet] = ref;
        prepare(ref);
        if (packet->is_withheld || packet->is_ignored) continue;
        if (packet->is_ours) {
            Transmit step = transmit_of(*packet, trace_, survey_.plan);
            step.party = ref.party();
            step.to_peer_qp = packet->body.has_bth() && !is_reserved(packet->headers().dest_qp);
            if (qp->channel.service != Service::ud && packet->is_data()) step.psn = packet->psn;
            complete(ref, step);
            add_step(ref, std::move(step));
        } else {
            Expect step{.body = packet->body,
                        .psn = packet->psn,
                        .is_optional = packet->is_optional,
                        .after_responses = packet->after_responses,
                        .party = ref.party()};
            complete(ref, step);
            add_step(ref, std::move(step));
        }
    }
}

std::vector<Step> StepWriter::take_steps(bool is_last) {
    if (is_last) finish();
    std::vector<Step> steps = std::exchange(steps_, {});
    if (!is_last) steps_.reserve(std::min(steps.capacity(), 4 * steps.size()));
    return steps;
}

Transmit transmit_of(const TracePacket& packet, const Trace& trace, const Plan& plan) {
    return {.body = with_planned_addresses(packet.body, packet.party.client, trace, plan),
            .faults = *packet.faults,
            .traffic_class = packet.traffic_class,
            .party = packet.party};
}

}  // namespace rdmascope::replay
