#include "engine/wire/roce_ports.hpp"

#include <utility>

namespace rdmascope {
namespace {

constinit std::vector<std::uint16_t> extra_ports;

}  // namespace

void set_extra_roce_ports(std::vector<std::uint16_t> ports) {
    extra_ports = std::move(ports);
}

std::span<const std::uint16_t> extra_roce_ports() {
    return extra_ports;
}

}  // namespace rdmascope
