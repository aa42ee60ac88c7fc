#include "replay/player/matching/status_check.hpp"

#include <fmt/format.h>

namespace rdmascope::replay {
namespace {

void show_request(protocols::StatusReader& reader, const Transmit& transmit) {
    if (transmit.psn && !transmit.faults.any())
        reader.on_client_request(transmit.body.opcode(), *transmit.psn, transmit.body.payload());
}

}  // namespace

void StatusCheck::add(const Step& step) {
    if (const auto* transmit = std::get_if<Transmit>(&step.action)) show_request(recorded_, *transmit);
    const auto* expect = std::get_if<Expect>(&step.action);
    if (expect == nullptr) return;
    if (const auto reply = recorded_.on_server_request(expect->body.opcode(), expect->psn, expect->body.payload()))
        replies_.emplace(reply->tag, Recorded{step.frame, reply->status});
}

void StatusCheck::on_sent(const Transmit& transmit) {
    show_request(live_, transmit);
}

std::optional<Divergence> StatusCheck::on_arrival(const Body& body, RelativePsn psn) {
    const auto reply = live_.on_server_request(body.opcode(), psn, body.payload());
    const auto oldest = reply ? replies_.lower_bound(reply->tag) : replies_.end();
    if (oldest == replies_.end() || oldest->first != reply->tag) return std::nullopt;
    const Recorded recorded = replies_.extract(oldest).mapped();
    if (recorded.status == reply->status) return std::nullopt;
    const auto text = [&](const OperationStatus& status) {
        return fmt::format("the reply to {}, with {}", reply->operation, to_string(status));
    };
    return Divergence{recorded.frame, text(recorded.status), text(reply->status)};
}

}  // namespace rdmascope::replay
