#include "engine/analysis/sample_tracker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

#include "engine/base/number_format.hpp"

namespace rdmascope {
namespace {

/// Whether the latest samples of a request and of a response may be of one PSN sequence.
bool are_near(std::optional<Psn> request, std::optional<Psn> response, std::uint32_t rate) {
    constexpr std::int64_t slack = 64;  // samples
    return request && response && std::abs(*request - *response) <= slack * std::max(rate, 1U);
}

}  // namespace

void SampleTracker::add(const Observed& on, std::uint32_t rate) {
    const Packet& packet = on.packet;
    all_.add(on.frame);
    // A damaged header would invent a connection.
    if (!packet.has_bth || packet.icrc == IcrcStatus::bad) return;
    count_signals(on, rate);
    if (packet.opcode.is_opaque() || packet.opcode.service == Service::cnp) return;

    const bool is_response = packet.opcode.is_response();
    const auto [entry, is_new] = index_.try_emplace(FlowKey::of(packet), flows_.size());
    if (is_new) flows_.push_back({entry->first, packet.opcode.service, is_response});
    SampledFlow& flow = flows_[entry->second];
    flow.rate = std::max(flow.rate, rate);
    (is_response ? flow.response_psn : flow.request_psn) = packet.psn;
    flow.traffic.add(on);
    flow.traffic.messages += !is_response && packet.opcode.ends_message() ? 1U : 0U;
    flow.traffic.bytes += packet.payload_length();
}

void SampleTracker::count_signals(const Observed& on, std::uint32_t rate) {
    if (rate == 0) dropped_.add(on.frame);
    if (on.packet.opcode.service == Service::cnp) cnps_.add(on.frame);
    const Answer answer = answer_of(on.packet.syndrome());
    if (answer == Answer::sequence_nak) sequence_naks_.add(on.frame);
    if (answer == Answer::rnr_nak) rnr_naks_.add(on.frame);
    if (answer == Answer::fatal_nak) fatal_naks_.add(on.frame);
}

/// Two flows are a pair only if there is no other candidate: between two hosts, and on one UDP source port, which
/// both directions of a connection usually share.
void SampleTracker::pair_flows(bool by_source_port) {
    std::map<std::tuple<Address, Address, Service, std::optional<std::uint16_t>>, std::vector<SampledFlow*>> groups;
    for (SampledFlow& flow : flows_) {
        if (flow.peer != nullptr || flow.service == Service::ud) continue;
        const auto [lower, higher] = std::minmax(flow.key.source, flow.key.destination);
        groups[{lower, higher, flow.service, by_source_port ? flow.traffic.source_port : std::nullopt}].push_back(
            &flow);
    }
    for (const auto& [key, group] : groups) {
        if (group.size() != 2 || group[0]->key.source != group[1]->key.destination) continue;
        SampledFlow& one = *group[0];
        SampledFlow& other = *group[1];
        const std::uint32_t rate = std::max(one.rate, other.rate);
        if ((by_source_port && one.traffic.source_port) || are_near(one.request_psn, other.response_psn, rate) ||
            are_near(other.request_psn, one.response_psn, rate)) {
            one.peer = &other;
            other.peer = &one;
        }
    }
}

void SampleTracker::finish(ConnectionTable& table) {
    std::erase_if(flows_, [&](const SampledFlow& it) { return table.find(it.key, Segment{}) != nullptr; });
    pair_flows(true);
    pair_flows(false);
    for (SampledFlow& sampled : flows_) {
        sampled.entered = &table.add_flow(sampled.key, Segment{}, sampled.service);
        sampled.entered->traffic = sampled.traffic;
        sampled.entered->opened_with_response = sampled.opened_with_response;
        if (sampled.peer != nullptr && sampled.peer->entered == nullptr) continue;
        if (sampled.peer != nullptr) table.pair(*sampled.entered, *sampled.peer->entered);
        connections_.push_back(table.identify(*sampled.entered));
        table[connections_.back()].sampled_share = sampled.rate > 0 ? 1.0 / sampled.rate : 0;
    }
    flows_.clear();
    index_.clear();
}

std::optional<Remark> SampleTracker::remark() const {
    if (all_.packets == 0) return std::nullopt;
    std::string message = fmt::format(
        "The capture holds {} of RDMA. Each sample is checked on its own. A switch samples only a few packets, so the "
        "gaps between samples are not losses, and samples cannot show whether a connection is healthy.",
        counted(all_.packets, "sFlow sample"));
    std::vector<std::string> signals;
    const auto mention = [&](const Count& count, std::string_view thing) {
        if (count.packets > 0)
            signals.push_back(fmt::format("{} (first in frame {})", counted(count.packets, thing), count.first_frame));
    };
    mention(fatal_naks_, "fatal NAK");
    mention(sequence_naks_, "sequence NAK");
    mention(rnr_naks_, "RNR NAK");
    mention(cnps_, "CNP");
    mention(dropped_, "drop notification");
    if (!signals.empty()) message += fmt::format(" The samples include {}.", fmt::join(signals, ", "));
    return Remark{RemarkKind::sampled, all_.first_frame, connections_, message};
}

}  // namespace rdmascope
