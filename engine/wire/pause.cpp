#include "engine/wire/pause.hpp"

#include "engine/wire/unwrap.hpp"

namespace rdmascope {
namespace {

enum class ControlOpcode : std::uint16_t { pause = 0x0001, priority_pause = 0x0101 };

struct PlainPause {
    static constexpr std::size_t size = 4;
    static constexpr Field<PlainPause, ControlOpcode> opcode{"opcode", 0, 16};
    static constexpr Field<PlainPause, std::uint16_t> quanta{"pause time", 2, 16};
};

struct PriorityPause {
    static constexpr std::size_t size = 4 + 2 * priorities;
    static constexpr Field<PriorityPause, std::uint16_t> enabled{"enable vector", 2, 16};
    static constexpr Field<PriorityPause, std::uint16_t> quanta_of(std::size_t priority) {
        return {"pause time", 4 + 2 * priority, 16};
    }
};

}  // namespace

std::optional<Pause> decode_pause(const Frame& frame) {
    const auto control = unwrap_link_control(frame.link, frame.bytes, EtherType::mac_control);
    const auto plain = control ? View<PlainPause>::at(control->body) : std::nullopt;
    if (!control || !plain) return std::nullopt;

    Pause pause;
    if (const auto ethernet = View<Ethernet>::at(control->ethernet))
        std::ranges::copy((*ethernet)[Ethernet::source], pause.sender.emplace().begin());
    if ((*plain)[PlainPause::opcode] == ControlOpcode::pause) {
        pause.quanta[0] = (*plain)[PlainPause::quanta];
        return pause;
    }
    const auto pfc = View<PriorityPause>::at(control->body);
    if (!pfc || (*plain)[PlainPause::opcode] != ControlOpcode::priority_pause) return std::nullopt;
    pause.is_per_priority = true;
    for (std::size_t priority = 0; priority < priorities; ++priority) {
        if (((*pfc)[PriorityPause::enabled] >> priority & 1) != 0)
            pause.quanta.at(priority) = (*pfc)[PriorityPause::quanta_of(priority)];
    }
    return pause;
}

ByteVector build_pause(const Pause& pause) {
    ByteVector body(pause.is_per_priority ? PriorityPause::size : PlainPause::size);
    Editor<PlainPause> plain{body};
    if (!pause.is_per_priority) {
        plain.set(PlainPause::opcode, ControlOpcode::pause).set(PlainPause::quanta, pause.quanta[0].value_or(0));
        return body;
    }
    plain.set(PlainPause::opcode, ControlOpcode::priority_pause);
    Editor<PriorityPause> pfc{body};
    unsigned enabled = 0;
    for (std::size_t priority = 0; priority < priorities; ++priority) {
        if (pause.quanta.at(priority)) enabled |= 1U << priority;
        pfc.set(PriorityPause::quanta_of(priority), pause.quanta.at(priority).value_or(0));
    }
    pfc.set(PriorityPause::enabled, static_cast<std::uint16_t>(enabled));
    return body;
}

}  // namespace rdmascope
