#include "engine/analysis/flow/connection_table.hpp"

namespace rdmascope {

std::array<std::optional<Qpn>, 2> Connection::qpns() const {
    std::array<std::optional<Qpn>, 2> known;
    for (std::size_t sender = 0; sender < 2; ++sender) {
        const Flow* flow = flows.at(sender);
        if (flow == nullptr) continue;
        known.at(1 - sender) = flow->key.dest_qp;
        if (flow->key.source_qp) known.at(sender) = flow->key.source_qp;
    }
    return known;
}

Connection::Life Connection::life() const {
    Life life{first_frame, cm ? cm->first.time : Time::max(), cm ? cm->last : Time::min()};
    for (const Flow* flow : flows) {
        if (flow == nullptr || flow->traffic.packets == 0) continue;
        life.first_frame = std::min(life.first_frame, flow->traffic.first.frame);
        life.first_time = std::min(life.first_time, flow->traffic.first.time);
        life.last_time = std::max(life.last_time, flow->traffic.last);
    }
    return life.first_time <= life.last_time ? life : Life{life.first_frame};
}

const Traffic& Connection::traffic_from(std::size_t sender) const {
    static const Traffic none;
    return flows.at(sender) != nullptr ? flows.at(sender)->traffic : none;
}

Flow* ConnectionTable::find_tenant(Flow* first, const Segment& segment) {
    Flow* admitting = nullptr;
    for (Flow* flow = first; flow != nullptr; flow = flow->other_tenant) {
        if (flow->tenant.has(segment)) return flow;
        if (flow->tenant.admits(segment)) admitting = flow;
    }
    return admitting;
}

Flow* ConnectionTable::find_on_alternate_path(const FlowKey& key) const {
    const auto found = alternate_paths_.find(as_tuple(key));
    return found != alternate_paths_.end() && found->second->announced_in != 0 && !found->second->is_retired
               ? found->second
               : nullptr;
}

Flow& ConnectionTable::add_flow(const FlowKey& key, const Segment& segment, Service service) {
    Flow& flow = flows_.emplace_back();
    flow.id = static_cast<FlowId>(flow_count_++);
    flow.key = key;
    flow.tenant = Tenant{segment};
    flow.other_tenant = index_.find(key);
    if (flow.other_tenant != nullptr) flow.other_tenant->is_first_tenant = false;
    const Flow* replaced = find_tenant(flow.other_tenant, segment);
    std::size_t tenants = 1;
    for (Flow* at = &flow; at != nullptr; at = at->other_tenant, ++tenants) {
        if (at->other_tenant == replaced && replaced != nullptr) at->other_tenant = replaced->other_tenant;
        // CM may announce flows beyond the limit. The oldest makes way.
        if (tenants == limits::tenants.max) at->other_tenant = nullptr;
    }
    flow.service = service;
    if (options_.path_mtu) flow.payload_sizes.state(*options_.path_mtu, 0);
    index_.put(flow);
    latest_ = &flow;
    return flow;
}

Connection& ConnectionTable::add_connection(Service service, const Address& initiator, const Address& other,
                                            FrameNumber frame) {
    connections_.push_back({.id = static_cast<ConnectionId>(connection_count_),
                            .service = service,
                            .addresses = {initiator, other},
                            .first_frame = frame});
    ++connection_count_;
    return connections_.back();
}

void ConnectionTable::attach(Flow& flow, Connection& connection, std::size_t sender) {
    connection.flows.at(sender) = &flow;
    flow.connection = connection.id;
    flow.peer = connection.flows.at(1 - sender);
    if (flow.peer != nullptr) {
        flow.peer->peer = &flow;
        if (std::max(flow.watch, flow.peer->watch) == PayloadWatch::everything)
            flow.watch = flow.peer->watch = PayloadWatch::everything;
    }
    sink_.joined(flow.id, connection.id);
}

void ConnectionTable::pair(Flow& one, Flow& other) {
    const auto seniority = [](const Flow& flow) {
        return std::tuple{!flow.connection, flow.connection, flow.opened_with_response, flow.id};
    };
    const bool one_is_senior = seniority(one) < seniority(other);
    Flow& senior = one_is_senior ? one : other;
    Flow& junior = one_is_senior ? other : one;

    Connection& connection = (*this)[identify(senior)];
    if (junior.connection) {
        Connection& left = (*this)[*junior.connection];
        left.flows = {};
        left.continued_as = connection.id;
    }
    attach(junior, connection, connection.flows[0] == &senior ? 1 : 0);
}

ConnectionId ConnectionTable::identify(Flow& flow) {
    if (flow.connection) return *flow.connection;
    const FlowKey& key = flow.key;
    Connection& connection = flow.opened_with_response
                                 ? add_connection(flow.service, key.destination, key.source, flow.traffic.first.frame)
                                 : add_connection(flow.service, key.source, key.destination, flow.traffic.first.frame);
    attach(flow, connection, flow.opened_with_response ? 1 : 0);
    return connection.id;
}

}  // namespace rdmascope
