#include "replay/target/lab/cable.hpp"

#include "replay/target/link/macs.hpp"

namespace rdmascope::replay {
namespace {

constexpr int burst = 64;
constexpr Duration look_for_room_every = std::chrono::microseconds{200};

}  // namespace

std::optional<Time> Cable::carry(WaitList& list) {
    for (Way* way : {&out_, &in_}) {
        carry(*way);
        if (!way->held) list.push_back(readable(way->from.descriptor()));
    }
    return out_.held || in_.held ? std::optional{clock_now() + look_for_room_every} : std::nullopt;
}

void Cable::carry(Way& way) {
    for (int count = 0; count < burst; ++count) {
        const std::optional<ByteVector> held = std::exchange(way.held, std::nullopt);
        const std::optional<Bytes> frame = held ? std::optional<Bytes>{*held} : way.from.receive();
        if (!frame) return;
        if (&way == &in_ && is_sent_from(guest_mac_, *frame)) has_heard_guest_mac_outside_ = true;
        if (!held && !may_cross(*frame, way)) continue;
        const Link::Sending result = way.to.send(*frame);
        if (result == Link::Sending::full) {
            way.held = to_vector(*frame);
            return;
        }
        if (result == Link::Sending::sent && tap_) tap_(clock_now(), *frame);
    }
}

bool Cable::may_cross(Bytes frame, const Way& way) {
    if (!filter_) return true;
    if (&way == &out_) return filter_->may_go_out(frame);
    const PairFilter::Verdict verdict = filter_->on_incoming(frame);
    if (verdict == PairFilter::Verdict::ask_first) out_.to.send(filter_->question());
    return verdict == PairFilter::Verdict::pass;
}

}  // namespace rdmascope::replay
