// What `rdmascope record` tells.
#pragma once

#include "replay/target/lab/guest_pair.hpp"

namespace rdmascope::cli {

struct RecordedSide {
    std::string_view role;
    std::string command;
    std::string kernel;
    std::optional<int> exit_status;
    std::string output;
    std::optional<replay::Trouble> trouble;
};

struct RecordedFile {
    std::string path;
    replay::TapPlace tap{};
    std::uint64_t frames = 0;
    std::uint64_t rdma_packets = 0;
};

struct RecordReport {
    replay::GuestPair::Ending ending{};
    RecordedSide server;
    RecordedSide client;
    std::vector<RecordedFile> files;
    std::vector<Fault> faults;
};

/// Prints the whole lines of `text` behind the role, and leaves the rest in it.
void print_whole_lines(std::string_view role, std::string& text);

/// With what print_whole_lines() has left of the output.
void print_text(const RecordReport& report);
void print_json(const RecordReport& report);

}  // namespace rdmascope::cli
