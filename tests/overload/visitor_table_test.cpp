#include "policy/bulkhead/visitor_table.hpp"

#include <chrono>
#include <cstdint>
#include <thread>
#include <vector>

#include <gtest/gtest.h>

#include <seawall/random.hpp>

namespace seawall::detail {
namespace {

class visitor_records : public testing::Test {
protected:
    using enum visitor_table::event;

    static bulkhead::origin numbered(std::uint64_t number) {
        return {.caller = static_cast<std::uint32_t>(random_source{number}.next())};
    }
    static instant second(int count) { return instant{std::chrono::seconds{count}}; }

    [[nodiscard]] visit_status status(const bulkhead::origin& who, int at) const {
        return table.status_of(who, 100, second(at));
    }
    [[nodiscard]] bool is_visiting(const bulkhead::origin& who, int at) const {
        return status(who, at).sort == caller_class::visitor;
    }
    [[nodiscard]] int visiting_among(int first, int count) const {
        int found = 0;
        for (int number = first; number < first + count; ++number) found += is_visiting(numbered(number), 1) ? 1 : 0;
        return found;
    }

    visitor_table table;
    const bulkhead::origin ann = numbered(1);
};

TEST_F(visitor_records, a_visit_begins_when_it_is_served_and_ends_only_with_a_long_pause) {
    table.note(ann, asked, second(0));
    EXPECT_FALSE(is_visiting(ann, 0));
    table.note(ann, served, second(0));
    EXPECT_TRUE(is_visiting(ann, 60));
    EXPECT_FALSE(is_visiting(ann, 61));
    table.note(ann, asked, second(5));
    EXPECT_TRUE(is_visiting(ann, 5));
}

TEST_F(visitor_records, after_five_minutes_of_overload_a_visit_goes_on_as_a_new_one) {
    for (int at = 8000; at <= 8600; at += 10) table.note(ann, served_calmly, second(at));
    for (int at = 8610; at < 8900; at += 10) table.note(ann, served, second(at));
    EXPECT_EQ(status(ann, 8899).seconds_left, 1);
    EXPECT_EQ(status(ann, 8900).seconds_left, 300);
    EXPECT_TRUE(is_visiting(ann, 8900));
}

TEST_F(visitor_records, calls_count_against_the_share_by_their_weight_and_are_forgotten_in_time) {
    table.note(ann, served, second(0));
    table.note(ann, asked, second(1), 99);
    EXPECT_TRUE(is_visiting(ann, 1));
    table.note(ann, asked, second(2));
    EXPECT_TRUE(status(ann, 2).over_share);
    EXPECT_TRUE(is_visiting(ann, 40));
}

TEST_F(visitor_records, tens_of_thousands_are_kept_and_a_flood_of_refusals_displaces_none) {
    for (int number = 0; number < 40'000; ++number) table.note(numbered(number), served, second(0));
    for (int number = 40'000; number < 240'000; ++number) table.note(numbered(number), asked, second(1));
    EXPECT_GT(visiting_among(0, 40'000), 39'900);
    EXPECT_LT(visiting_among(40'000, 40'000), 5);
}

TEST_F(visitor_records, threads_may_note_calls_while_it_grows) {
    {
        std::vector<std::jthread> threads(4);
        for (int index = 0; index < 4; ++index) {
            threads[index] = std::jthread{[this, index] {
                for (int number = 0; number < 2000; ++number)
                    table.note(numbered(2000 * index + number), served, second(0));
            }};
        }
    }
    // A race may lose a note, so the next call makes up for it.
    for (int number = 0; number < 8000; ++number) table.note(numbered(number), served, second(1));
    EXPECT_GT(visiting_among(0, 8000), 7900);
}

}  // namespace
}  // namespace seawall::detail
