#include "replay/lab/cable.hpp"

#include "engine/wire/neighbour.hpp"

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
        if (!may_cross(*frame, way)) continue;
        if (way.to.send(*frame) == Link::Sending::full) {
            way.held = to_vector(*frame);
            return;
        }
        if (tap_) tap_(clock_now(), *frame);
    }
}

bool Cable::may_cross(Bytes frame, const Way& way) const {
    if (!peer_) return true;
    const auto neighbour = read_neighbour_message(frame);
    const auto ends = neighbour ? std::pair{neighbour->sender, neighbour->target} : ip_addresses_in(frame);
    if (!ends) return false;
    const auto [guests, others] = &way == &out_ ? *ends : std::pair{ends->second, ends->first};
    return others == peer_ && std::ranges::find(addresses_, guests) != addresses_.end();
}

}  // namespace rdmascope::replay
