#pragma once

#include <deque>

#include "engine/endpoint/qp/work.hpp"
#include "engine/wire/mad.hpp"

namespace rdmascope {

/// The way that a MAD came or must go.
struct MadRoute {
    Route way;
    PKey pkey = default_pkey;
    Qpn remote_qp = general_services_qp;
};

struct RoutedMad {
    MadRoute route;
    Mad mad{};
};

template <typename Item>
std::optional<Item> take_oldest(std::deque<Item>& queue) {
    if (queue.empty()) return std::nullopt;
    std::optional oldest{std::move(queue.front())};
    queue.pop_front();
    return oldest;
}

/// Of two deadlines that may not be set.
inline std::optional<Time> earliest(std::optional<Time> one, std::optional<Time> other) {
    if (one && other) return std::min(*one, *other);
    return one ? one : other;
}

}  // namespace rdmascope
