// Work requests that no packaged program posts. The server offers memory in a SEND, and the client works on it.
#pragma once

#include <string_view>

#include "replay/target/lab/workload/connection.hpp"

namespace workload {

struct Offer {
    std::uint64_t address = 0;
    std::uint32_t key = 0;
    std::uint32_t length = 0;
};

struct Operation {
    std::string_view name;
    Abilities abilities;
    void (*perform)(Connection&, const Offer&) = nullptr;
};

std::span<const Operation> operations();

void serve(const Operation& operation);
void call(const Operation& operation, const char* server);

}  // namespace workload
