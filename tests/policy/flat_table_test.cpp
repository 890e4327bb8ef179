#include "policy/flat_table.hpp"

#include <map>

#include <gtest/gtest.h>

#include <seawall/random.hpp>

namespace seawall::detail {
namespace {

TEST(flat_table, agrees_with_a_map_when_keys_collide_and_wrap_around) {
    for (std::uint64_t seed = 1; seed <= 50; ++seed) {
        random_source random{seed};
        flat_table<int> table;
        std::map<std::uint64_t, int> expected;
        for (int turn = 0; turn < 1000; ++turn) {
            // Four neighbouring keys share a home, and the homes lie on both sides of the array's end.
            const std::uint64_t key = 1024 + random.below(80) - 40;
            const int* found = table.find(key);
            ASSERT_EQ(found ? *found : -1, expected.contains(key) ? expected[key] : -1) << "seed " << seed;
            if (found) {
                table.erase(key);
                expected.erase(key);
            } else {
                table.insert(key) = expected[key] = turn;
            }
        }
        std::size_t visited = 0;
        table.for_each([&](int /*value*/) { ++visited; });
        EXPECT_EQ(visited, expected.size());
    }
}

}  // namespace
}  // namespace seawall::detail
