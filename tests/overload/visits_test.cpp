#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include <seawall/random.hpp>

#include "overload/crowd.hpp"

namespace seawall::crowd_model {
namespace {

const stream usual_visitors{.load = 0.4, .begins = 0, .ends = 10};

double log_uniform(double low, double high, random_source& random) {
    return low * std::pow(high / low, random.unit());
}

// Three times the capacity, in visits of six requests, beside a few callers who each call about once a second.
crowd random_crowd(std::uint64_t seed, double highest_capacity) {
    random_source random{random_source{seed}.next()};
    crowd made{.seed = seed};
    made.patience = log_uniform(0.5, 10, random);
    made.service_time = made.patience * log_uniform(0.005, 0.1, random);
    made.workers = static_cast<int>(std::ceil(log_uniform(20, highest_capacity, random) * made.service_time));
    made.sigma = std::array{0.0, 0.25, 0.5, 1.0}.at(random.below(4));
    const std::array<std::vector<int>, 4> shapes{{{1, 1, 1, 1, 1, 1}, {1, 1, 1, 1, 1, 1}, {1, 2, 1, 2}, {1, 5}}};
    stream visitors{.pages = shapes.at(random.below(shapes.size())),
                    .think = random.chance(0.3) ? 0 : log_uniform(0.05, 5, random),
                    .cookies = random.chance(0.5) ? cookies::none : cookies::after_first_answer,
                    .reloads = random.chance(0.3) ? 3 : 0};
    stream before = visitors;
    before.load = 0.4;
    before.begins = 0;
    before.ends = visitors.begins;
    const int quiet_callers = std::max(4, static_cast<int>(0.05 * made.capacity()));
    made.streams = {visitors, before, {.load = 0.05, .pages = {1}, .addresses = quiet_callers, .begins = 0}};
    const double one_visit = 6 * visitors.think + 3 * made.patience;
    made.counted_from = visitors.begins + made.patience + one_visit;
    made.counted_until = made.counted_from + std::max(15.0, 2 * one_visit);
    made.length = made.counted_until + one_visit;
    return made;
}

std::string describe(const crowd& given) {
    const stream& visitors = given.streams[0];
    std::ostringstream text;
    text.precision(3);
    text << "seed " << given.seed << ": " << given.workers << " workers of " << given.service_time << " s, sigma "
         << given.sigma << ", patience " << given.patience << " s, " << visitors.pages.size() << " pages, think "
         << visitors.think << " s, " << visitors.reloads << " reloads";
    return text.str();
}

// SEAWALL_CROWDS=300 plays that many, and larger ones too.
TEST(visits, in_random_crowds_the_capacity_goes_to_visits_that_finish_and_to_quiet_callers) {
    const char* wanted = std::getenv("SEAWALL_CROWDS");
    const int count = wanted != nullptr ? std::stoi(wanted) : 8;
    double sum = 0;
    double worst = 1;
    int low = 0;
    double quiet_sum = 0;
    double quiet_worst = 1;
    for (int seed = 1; seed <= count; ++seed) {
        const crowd given = random_crowd(seed, wanted != nullptr ? 1000 : 60);
        const std::vector<tally> all = play(given);
        const tally& got = all[0];
        quiet_sum += all[2].finished_share();
        quiet_worst = std::min(quiet_worst, all[2].finished_share());
        sum += got.useful;
        worst = std::min(worst, got.useful);
        if (got.useful >= 0.8) continue;
        ++low;
        std::cout << describe(given) << ": " << got.useful << " of " << got.answered << " answered\n";
    }
    std::cout << "mean " << sum / count << ", worst " << worst << "; " << low << " of " << count << " are under 0.8\n";
    std::cout << "quiet callers: mean " << quiet_sum / count << ", worst " << quiet_worst << '\n';
    EXPECT_GE(quiet_sum / count, 0.98);
    EXPECT_GE(sum / count, 0.85);
    EXPECT_LE(low, count / 8);
}

TEST(visits, newcomers_are_refused_promptly_and_those_who_are_let_in_finish) {
    const tally got = play({.streams = {{.think = 1}, usual_visitors}, .patience = 5, .counted_from = 30})[0];
    EXPECT_GT(got.useful, 0.9);
    EXPECT_GT(got.finished, 0.75 * got.let_in);
    EXPECT_EQ(got.let_in + got.refused, got.visits);
    EXPECT_LT(got.longest_refusal, 1.5);
}

TEST(visits, those_that_began_before_the_overload_go_on) {
    const stream early{.load = 0.5, .think = 3, .begins = 0, .ends = 14};
    const crowd given{.streams = {early, {.begins = 14}}, .counted_from = 6, .counted_until = 14, .length = 40};
    EXPECT_GT(play(given)[0].finished_share(), 0.75);
}

TEST(visits, a_first_page_of_several_requests_is_let_in_whole) {
    EXPECT_GT(play({.streams = {{.pages = {3, 3}, .think = 0.5}, usual_visitors}})[0].useful, 0.8);
}

TEST(visits, cookies_tell_apart_the_visitors_behind_a_balancer) {
    for (const cookies sort : {cookies::from_the_start, cookies::after_first_answer})
        EXPECT_GT(play({.streams = {{.think = 1, .addresses = 2, .cookies = sort}, usual_visitors}})[0].useful, 0.9);
}

TEST(visits, invented_cookies_take_nothing_from_other_addresses) {
    const stream inventor{.load = 6, .pages = {1, 1}, .addresses = 1, .cookies = cookies::from_the_start};
    EXPECT_GT(play({.streams = {{.load = 0.5, .begins = 0}, inventor}})[0].finished_share(), 0.97);
    EXPECT_GT(play({.streams = {{.load = 0.5, .pages = {1}, .begins = 0}, inventor}})[0].finished_share(), 0.97);
}

TEST(visits, noisy_callers_do_not_keep_out_those_who_call_once) {
    for (const int noisy : {1, 20}) {
        const crowd given{.streams = {{.load = 0.1, .pages = {1}, .begins = 0}, {.pages = {1}, .addresses = noisy}}};
        EXPECT_GT(play(given)[0].finished_share(), 0.95) << noisy;
    }
}

TEST(visits, a_quiet_caller_and_critical_calls_are_served_amid_a_crowd) {
    const stream quiet{.load = 0.05, .pages = {1}, .addresses = 4, .begins = 0};
    const stream critical{.load = 0.1, .pages = {1}, .priority = priority::critical, .begins = 0};
    const std::vector<tally> got = play({.streams = {quiet, critical, {}}});
    EXPECT_GT(got[0].finished_share(), 0.95);
    EXPECT_GT(got[1].finished_share(), 0.99);
}

TEST(visits, a_quiet_caller_is_served_when_the_crowd_outlasts_its_visit) {
    const stream quiet{.load = 0.05, .pages = {1}, .addresses = 10, .begins = 0};
    const crowd given{.streams = {quiet, {}}, .workers = 1, .counted_from = 300, .counted_until = 360, .length = 365};
    EXPECT_GT(play(given)[0].finished_share(), 0.95);
}

TEST(visits, callers_who_go_on_after_refusals_share_the_capacity_and_let_a_quiet_one_in) {
    const stream early{.load = 1, .pages = {1}, .addresses = 50, .begins = 0};
    const stream late{.load = 1, .pages = {1}, .addresses = 50};
    const stream quiet{.load = 0.1, .pages = {1}, .addresses = 20, .begins = 20};
    const std::vector<tally> got = play({.streams = {early, late, quiet}, .counted_from = 30});
    EXPECT_GT(got[1].finished_share(), got[0].finished_share() * 2 / 3);
    EXPECT_GT(got[2].finished_share(), 0.95);
}

TEST(visits, callers_who_each_call_once_still_fill_the_capacity) {
    EXPECT_GT(play({.streams = {{.pages = {1}}, usual_visitors}})[0].useful, 0.97);
}

TEST(visits, newcomers_still_get_turns_beside_callers_who_never_stop) {
    const stream pollers{.load = 1.3, .pages = {1}, .think = 3, .endless = true};
    const tally got = play({.streams = {{.load = 0.05, .pages = {1}, .begins = 0}, pollers}})[0];
    EXPECT_GT(got.finished_share(), 0.25);
}

}  // namespace
}  // namespace seawall::crowd_model
