// Packets that are lost while others, which differ in the traffic class or in ECN, are not.

#include <fmt/format.h>

#include <cmath>

#include "engine/analysis/fabric/fabric_causes.hpp"

namespace rdmascope {
namespace {

constexpr std::array effects_of_a_lossy_class{&root_causes::packet_loss};

}  // namespace

constexpr RootCauseKind root_causes::traffic_class{
    .id = "traffic-class",
    .title = "A QP uses a lossy traffic class",
    .explanation =
        "The QPs of one DSCP, VLAN priority or service level lose packets, while QPs of another class to or from the "
        "same host do not. Or only the responses of a QP are lost, and they have another DSCP than its requests. "
        "Usually PFC protects only the other class.",
    .effects = effects_of_a_lossy_class};

constexpr RootCauseKind root_causes::ecn_off{
    .id = "ecn-off",
    .title = "A sender does not use ECN",
    .explanation =
        "A sender whose packets are not ECN-capable (Not-ECT) loses packets, while ECN-capable QPs to or from the same "
        "host do not. A congested switch drops such packets where it would mark the others.",
    .effects = effects_of_a_lossy_class};

namespace fabric {
namespace {

/// How likely it may be that random losses all hit the suspected QPs, without and with pause frames as a second sign.
constexpr double max_chance = 0.05;
constexpr double max_chance_beside_pauses = 0.5;

/// Neighbours count as clean if their share of losses is smaller by this factor.
constexpr double clean_factor = 10;

/// A sender and a receiver. Either may be HostId{}, which stands for any host.
using Neighbourhood = std::pair<HostId, HostId>;

/// The closest first.
std::array<Neighbourhood, 3> neighbourhoods_of(const FlowKind& kind) {
    return {{{kind.sender, kind.receiver}, {HostId{}, kind.receiver}, {kind.sender, HostId{}}}};
}

/// What QPs may differ in. A QP that has no such property is left out of the comparison.
using Property = std::optional<int> (*)(const FlowKind&);

std::optional<int> class_of(const FlowKind& kind) {
    const auto [dscp, priority] = kind.path.traffic_class;
    return dscp.value_or(0) << 4 | priority.value_or(0);
}

std::optional<int> ecn_capability_of(const FlowKind& kind) {
    return kind.is_ecn_capable;
}

bool varies(Property property, const Fabric& fabric) {
    std::set<int> values;
    const auto add = [&](const FlowKind& kind) {
        if (const auto value = property(kind)) values.insert(*value);
    };
    std::ranges::for_each(fabric.released.sums() | std::views::keys, add);
    std::ranges::for_each(fabric.released.left_out(), add);
    fabric.for_each_data_flow([&](const Flow& flow) { add(FlowKind::of(flow)); });
    return values.size() > 1;
}

/// The flows of one neighbourhood that agree in the property.
struct Tally {
    std::uint64_t flows = 0;
    std::uint64_t packets = 0;
    std::uint64_t marks = 0;
    std::uint64_t lossy_packets = 0;  ///< of the flows that have a loss
    std::uint64_t losses = 0;
    TrafficClass example;

    void add(const Tally& more) {
        flows += more.flows;
        packets += more.packets;
        marks += more.marks;
        lossy_packets += more.lossy_packets;
        losses += more.losses;
    }
    double loss_share() const { return static_cast<double>(losses) / static_cast<double>(packets); }
};

struct Contrast {
    Tally lossy;
    Tally clean;
    Neighbourhood neighbourhood;

    double chance() const {
        const double share = static_cast<double>(lossy.packets) / static_cast<double>(lossy.packets + clean.packets);
        return std::pow(share, static_cast<double>(lossy.losses));
    }
    bool is_between_same_hosts() const { return neighbourhood.first != HostId{} && neighbourhood.second != HostId{}; }
};

/// Compares lossy flows with their neighbours in one property.
class Comparison {
public:
    Comparison(const Fabric& fabric, Property property, const std::set<FlowKind>& lossy) : property_{property} {
        if (lossy.empty() || !varies(property, fabric)) return;
        for (const FlowKind& kind : lossy) {
            for (const Neighbourhood& neighbourhood : neighbourhoods_of(kind)) tallies_[neighbourhood];
        }
        for (const auto& [kind, sum] : fabric.released.sums())
            add(kind, {connection_count_of(sum.transfer), sum.packets.count, sum.marks, sum.lossy_packets, sum.losses});
        fabric.for_each_data_flow([&](const Flow& flow) {
            add(FlowKind::of(flow), {1, flow.traffic.packets, flow.traffic.congestion->marks.count});
        });
        for (const CapturedFlow& flow : fabric.troubles.flows) {
            if (flow.losses > 0) add(flow.kind, {.lossy_packets = flow.packets.count, .losses = flow.losses});
        }
    }

    /// For one of the lossy kinds. The closest neighbourhood in which the property varies decides.
    std::optional<Contrast> contrast_for(const FlowKind& kind) const {
        const auto value = property_(kind);
        if (!value || !kind.is_comparable || tallies_.empty()) return std::nullopt;
        for (const Neighbourhood& neighbourhood : neighbourhoods_of(kind)) {
            const std::map<int, Tally>& tallies = tallies_.at(neighbourhood);
            if (tallies.size() < 2) continue;
            Contrast contrast{tallies.at(*value), {}, neighbourhood};
            for (const auto& [other_value, other] : tallies) {
                const bool is_clean = other.loss_share() * clean_factor < contrast.lossy.loss_share();
                if (is_clean && other.packets > contrast.clean.packets) contrast.clean = other;
            }
            const Tally& lossy = contrast.lossy;
            const bool is_clear =
                contrast.clean.flows > 0 && lossy.losses > 1 && 2 * lossy.lossy_packets > lossy.packets;
            return is_clear ? std::optional{contrast} : std::nullopt;
        }
        return std::nullopt;
    }

private:
    void add(const FlowKind& kind, const Tally& more) {
        const auto value = property_(kind);
        if (!value || !kind.is_comparable) return;
        for (const Neighbourhood& neighbourhood : neighbourhoods_of(kind)) {
            if (const auto found = tallies_.find(neighbourhood); found != tallies_.end())
                found->second.try_emplace(*value, Tally{.example = kind.path.traffic_class}).first->second.add(more);
        }
    }

    Property property_;
    std::map<Neighbourhood, std::map<int, Tally>> tallies_;
};

/// Such as "3 QPs between the same hosts".
std::string describe_neighbours(const Contrast& contrast) {
    const std::string_view where = contrast.is_between_same_hosts()           ? "between the same hosts"
                                   : contrast.neighbourhood.first == HostId{} ? "to the same host"
                                                                              : "from the same host";
    return fmt::format("{} {}", counted(contrast.clean.flows, "QP"), where);
}

std::string describe_losses(const CapturedFlow& flow, const Fabric& fabric) {
    return fmt::format("{} lost packets to {} {}, first at frame {}", fabric.show(flow.sender),
                       fabric.show(flow.receiver), times(flow.losses), flow.first_loss);
}

RootCause blame_sender(const RootCauseKind& kind, bool is_likely, const CapturedFlow& flow) {
    return {.kind = &kind,
            .certainty = is_likely ? Certainty::likely : Certainty::possible,
            .harm = Harm::slowed,
            .culprit = flow.kind.path.source,
            .connections = {flow.connection},
            .frames = {flow.first_loss},
            .time_lost = flow.time_lost};
}

std::optional<RootCause> blame_class(const CapturedFlow& flow, const Contrast& contrast, const Fabric& fabric) {
    const auto is_for_other_class = [&](const Pauser& pauser) {
        return pauser.priority && pauser.is_on_path_of(flow.kind.path) && !pauser.applies_to(flow.kind.path);
    };
    const auto pauser = std::ranges::find_if(fabric.pausers, is_for_other_class);
    const bool has_pfc = pauser != fabric.pausers.end();
    if (contrast.chance() > (has_pfc ? max_chance_beside_pauses : max_chance)) return std::nullopt;

    RootCause cause = blame_sender(root_causes::traffic_class, has_pfc || contrast.is_between_same_hosts(), flow);
    cause.message = fmt::format("{}, on a QP of one class ({}). {} in another class ({}) had {} losses.",
                                describe_losses(flow, fabric), describe_class(flow.kind.path.traffic_class),
                                describe_neighbours(contrast), describe_class(contrast.clean.example),
                                contrast.clean.losses == 0 ? "no" : "far fewer");
    if (has_pfc) {
        cause.message += fmt::format(" PFC runs on priority {}.", pauser->priority.value_or(0));
        cause.frames.push_back(pauser->first_frame);
    }
    if (is_priority_guessed(flow.kind.path.traffic_class))
        cause.message +=
            " A priority is guessed as the DSCP divided by 8; the NICs and switches may map it differently.";
    const auto dscp = contrast.clean.example.dscp;
    cause.check = fmt::format(
        "On {}, give this QP the class of the others{}, or make its own class lossless too.", fabric.show(flow.sender),
        dscp ? fmt::format(" (DSCP {} with ECN is traffic class {})", *dscp, *dscp << 2 | 2) : "");
    if (cause.certainty == Certainty::possible) cause.check += " If the losses remain, check the link of that host.";
    return cause;
}

std::optional<RootCause> blame_ecn(const CapturedFlow& flow, const Contrast& contrast, const Fabric& fabric) {
    const bool has_marks = contrast.clean.marks > 0;
    if (flow.kind.is_ecn_capable == true ||
        (!has_marks && (flow.are_losses_explained || contrast.chance() > max_chance)))
        return std::nullopt;

    RootCause cause = blame_sender(root_causes::ecn_off, has_marks || contrast.is_between_same_hosts(), flow);
    cause.message = fmt::format(
        "{}, on a QP whose packets are not ECN-capable (Not-ECT). {} with ECN had {} losses{}. A congested switch "
        "drops a Not-ECT packet where it would mark another.",
        describe_losses(flow, fabric), describe_neighbours(contrast), contrast.clean.losses == 0 ? "no" : "far fewer",
        has_marks ? ", and got " + counted(contrast.clean.marks, "congestion mark") : "");
    cause.check = fmt::format("Enable ECN for this priority on {}, or set the ECT bit (2) in the QP's traffic class.",
                              fabric.show(flow.sender));
    if (cause.certainty == Certainty::possible) cause.check += " If the losses remain, check the link of that host.";
    return cause;
}

constexpr std::array suspected_properties{std::pair{&class_of, &blame_class},
                                          std::pair{&ecn_capability_of, &blame_ecn}};

}  // namespace

std::optional<RootCause> blame_class_of_responses(const Flow& flow, const Fabric& fabric) {
    const Flow* peer = flow.peer;
    if (peer == nullptr || !peer->traffic.dscp || peer->traffic.dscp == flow.traffic.dscp) return std::nullopt;
    RootCause cause{.kind = &root_causes::traffic_class,
                    .certainty = Certainty::possible,
                    .harm = Harm::slowed,
                    .culprit = peer->key.source,
                    .connections = {flow.connection.value()}};
    std::uint64_t losses = 0;
    for (const RetransmitCost& cost : flow.recovery().costs()) {
        if (cost.cause == Cause::receiver_not_ready) continue;
        if (!is_lost_response(cost.cause)) return std::nullopt;
        losses += cost.count;
        cause.time_lost += cost.time_lost;
        cause.frames.push_back(cost.first_frame);
    }
    if (losses < 2 || flow.requester.unanswered()) return std::nullopt;
    const std::string responder = fabric.show(flow.traffic.receiver);
    cause.message = fmt::format(
        "The responses from {} to {} were lost {}, and the requests never. The responses have another class ({}) than "
        "the requests ({}).",
        responder, fabric.show(flow.traffic.sender), times(losses), describe_class(peer->traffic),
        describe_class(flow.traffic));
    cause.check = fmt::format(
        "On {}, give this QP the traffic class that its peer uses. If the losses remain, check the link of that host.",
        responder);
    return cause;
}

void find_lossy_classes(Fabric& fabric, std::vector<RootCause>& out) {
    std::ranges::copy(fabric.troubles.lossy_responses | std::views::values, std::back_inserter(out));
    std::set<FlowKind> lossy;
    for (const CapturedFlow& flow : fabric.troubles.flows) {
        if (flow.losses > 0) lossy.insert(flow.kind);
    }
    for (const auto& [property, blame] : suspected_properties) {
        const Comparison comparison{fabric, property, lossy};
        for (CapturedFlow& flow : fabric.troubles.flows) {
            const auto contrast = flow.losses > 0 ? comparison.contrast_for(flow.kind) : std::nullopt;
            auto cause = contrast ? blame(flow, *contrast, fabric) : std::nullopt;
            if (!cause) continue;
            flow.are_losses_explained = true;
            out.push_back(std::move(*cause));
        }
    }
}

LossDoubts::LossDoubts(const Fabric& fabric) {
    std::set<FlowKind> lossy;
    for (const auto& [kind, sum] : fabric.released.sums()) {
        if (sum.has_unexplained_losses) lossy.insert(kind);
    }
    for (const auto& [property, blame] : suspected_properties) {
        lacks_flows_ |= !fabric.released.left_out().empty() && varies(property, fabric);
        const Comparison comparison{fabric, property, lossy};
        for (const FlowKind& kind : lossy) {
            const auto contrast = comparison.contrast_for(kind);
            if (contrast && blame({{kind.sender, kind.receiver}, kind}, *contrast, fabric))
                settled_too_early_.insert({kind.path.source, kind.path.destination});
        }
    }
}

RootCause LossDoubts::weigh(RootCause cause) const {
    const bool is_unexplained = cause.kind == &root_causes::packet_loss;
    if (is_unexplained && cause.culprit && settled_too_early_.contains(*cause.culprit)) {
        cause.certainty = Certainty::possible;
        cause.message +=
            " QPs of another traffic class, or with ECN, lose far fewer packets. Their packets came too late to be "
            "compared with these QPs, so traffic-class or ecn-off may be the true one.";
    } else if (lacks_flows_ &&
               (is_unexplained || cause.kind == &root_causes::traffic_class || cause.kind == &root_causes::ecn_off)) {
        cause.certainty = Certainty::possible;
        cause.message +=
            " The QPs differ in their traffic class or ECN, but the capture has too many pairs of hosts to compare "
            "them all.";
    }
    return cause;
}

}  // namespace fabric
}  // namespace rdmascope
