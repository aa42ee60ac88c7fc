// Every input that has once broken a target, and the sample captures.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include "tests/fuzz/targets.hpp"

namespace rdmascope::fuzz {
namespace {

const std::filesystem::path project_root = PROJECT_ROOT;

void expect_survival(const Target& target, const std::filesystem::path& path) {
    std::ifstream file{path, std::ios::binary};
    const ByteVector input{std::istreambuf_iterator<char>{file}, {}};
    ASSERT_FALSE(input.empty()) << path;
    EXPECT_NO_THROW(target.run(input)) << target.name << " on " << path;
}

TEST(Fuzzing, WhatWasFoundStaysFixed) {
    for (const auto& folder : std::filesystem::directory_iterator{project_root / "tests/fuzz/found"}) {
        const Target* target = find_target(folder.path().filename().string());
        ASSERT_NE(target, nullptr) << folder;
        for (const auto& input : std::filesystem::directory_iterator{folder}) expect_survival(*target, input);
    }
}

TEST(Fuzzing, EveryTargetTakesASampleCapture) {
    for (const Target& target : targets()) expect_survival(target, project_root / "captures/rxe/rping-ipv4.pcap");
}

}  // namespace
}  // namespace rdmascope::fuzz
