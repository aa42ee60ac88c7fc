// The planner's compact tables, against plain ones.

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <set>

#include "replay/plan/body_store.hpp"
#include "replay/plan/psn_table.hpp"
#include "replay/planner/memory_budget.hpp"
#include "replay/planner/memory_model.hpp"

namespace rdmascope::replay {
namespace {

using SmallPairs = std::vector<std::pair<std::uint8_t, std::uint8_t>>;

RC_GTEST_PROP(PsnTable, AgreesWithAMapInAnyOrder, (const std::vector<std::pair<std::int8_t, std::int8_t>>& steps)) {
    PsnTable<int> table;
    std::map<RelativePsn, int> plain;
    for (int value = 0; const auto& [added, sought] : steps) {
        ++value;
        const auto [entry, is_new] = table.try_emplace(added, value);
        RC_ASSERT(is_new == plain.try_emplace(added, value).second && entry == plain.at(added));
        const int* found = table.find(sought);
        RC_ASSERT((found != nullptr ? *found : 0) == (plain.contains(sought) ? plain.at(sought) : 0));
    }
}

RC_GTEST_PROP(MemoryModel, ReadsAsPlainMemoryDoes, (const SmallPairs& writes, std::uint8_t from, std::uint8_t length)) {
    MemoryModel model;
    ByteVector plain(512);
    for (Byte next = 1; const auto& [address, size] : writes) {
        ByteVector data(size % 40);
        for (Byte& byte : data) byte = next++;
        std::ranges::copy(data, plain.begin() + address);
        model.write_own(address, data);
    }
    RC_ASSERT(model.read(0, plain.size()) == plain);
    RC_ASSERT(model.read(from, length) == to_vector(clip(plain, from, length)));
}

RC_GTEST_PROP(TouchedPages, CountsEachPageOnce, (const SmallPairs& ranges)) {
    TouchedPages pages;
    std::set<std::uint64_t> plain;
    std::uint64_t bytes = 0;
    for (const auto& [start, size] : ranges) {
        const std::uint64_t first = start * 1024ULL;
        const std::uint64_t end = first + size % 16 * 1024ULL;
        for (std::uint64_t address = first; address < end; address += 1024) plain.insert(address / 4096);
        bytes += pages.add(first, end);
        RC_ASSERT(bytes == plain.size() * 4096);
    }
}

TEST(BodyStore, BodiesOutliveItWhateverTheirSize) {
    const ByteVector send = build_transport({.opcode = Opcode{4}, .psn = Psn{7}}, ByteVector(5, 0xAB));
    const std::array<std::size_t, 4> sizes{send.size(), 60'000, 300'000, send.size()};
    std::vector<Body> bodies;
    bodies.reserve(sizes.size());
    for (BodyStore store; const std::size_t size : sizes) bodies.push_back(store.keep(send, size));
    for (std::size_t at = 0; at < sizes.size(); ++at) {
        ByteVector expected = send;
        expected.resize(sizes.at(at));
        EXPECT_EQ(to_vector(bodies[at].bytes()), expected);
        EXPECT_EQ(bodies[at].headers(), read_headers(send));
    }
    EXPECT_EQ(to_vector(bodies.back().payload()), ByteVector(5, 0xAB));
}

TEST(BodyStore, LeavesWholePacketsInTheirFileAndKeepsThatAlive) {
    const ByteVector send = build_transport({.opcode = Opcode{4}}, ByteVector(8, 0xAB));
    const ByteVector elsewhere = to_vector(send);
    auto file = std::make_shared<const Bytes>(send);
    const std::weak_ptr<const Bytes> watch = file;
    std::optional<BodyStore> store{std::move(file)};
    const Body whole = store->keep(send, send.size());
    EXPECT_EQ(whole.bytes().data(), send.data());
    EXPECT_NE(store->keep(send, send.size() + 4).bytes().data(), send.data());
    EXPECT_NE(store->keep(elsewhere, send.size()).bytes().data(), elsewhere.data());
    store.reset();
    EXPECT_FALSE(watch.expired());
}

}  // namespace
}  // namespace rdmascope::replay
