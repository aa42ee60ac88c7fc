// A program for the lab's guests. It makes Linux send what no packaged program does, for the captures' recipes.

#include <algorithm>
#include <iostream>

#include "replay/target/lab/workload/operations.hpp"
#include "replay/target/lab/workload/rmpp.hpp"

namespace workload {
namespace {

bool run(std::span<char*> words) {
    const std::string_view name = words.empty() ? "" : words[0];
    if ((name == "rmpp-server" || name == "rmpp-client") && words.size() == 3) {
        exchange_mads(words[1], words[2], name == "rmpp-client");
        return true;
    }
    const auto operation = std::ranges::find(operations(), name, &Operation::name);
    if (operation == operations().end() || words.size() > 2) return false;
    if (words.size() == 2) {
        call(*operation, words[1]);
    } else {
        serve(*operation);
    }
    return true;
}

void print_usage() {
    std::cerr << "usage: workload OPERATION [SERVER]\n"
                 "       workload rmpp-server|rmpp-client OWN_ADDRESS PEER_ADDRESS\n"
                 "operations:";
    for (const Operation& operation : operations()) std::cerr << ' ' << operation.name;
    std::cerr << '\n';
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
    try {
        if (workload::run({argv + 1, argv + argc})) return 0;
        workload::print_usage();
        return 2;
    } catch (const std::exception& error) {
        std::cerr << "workload: " << error.what() << '\n';
        return 1;
    }
}
