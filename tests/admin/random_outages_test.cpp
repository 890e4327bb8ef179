// Random combinations of faults, drains and forced states. Whenever most callers have been failing for 5 s, the health
// is `failing`, and the first concern names a true cause.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "admin/played_sidecar.hpp"

namespace seawall::admin {
namespace {

enum class mishap : std::uint8_t { errors, hangs, forced_open, no_endpoint, injected, strays, forced_closed, drained };

struct episode {
    mishap what = mishap::errors;
    std::size_t dependency = 0;
    double share = 1;
    duration from{};
    duration to{};
};

constexpr std::size_t dependencies_drawn = 3;
constexpr duration length_drawn = 30s;

class drawn_outage {
public:
    explicit drawn_outage(std::uint64_t seed) : random_{seed}, played{draw_policy(), seed} {
        for (std::size_t route = 0; route <= dependencies_drawn; ++route) {
            played.callers.push_back({.route = route,
                                      .kind = fmt::format("GET /{}", route),
                                      .rate = one_of({2.0, 5.0, 40.0}),
                                      .takes = one_of<duration>({20ms, 150ms}),
                                      .patience = one_of<duration>({300ms, 500ms, 3s, 1h})});
        }
        played.callers.push_back({.rate = 0});
        // One always fails the busiest route. The rest add to that, hide it, or distract from it.
        played.callers.front().rate = one_of({10.0, 100.0});
        episodes_.push_back({.what = one_of({mishap::hangs, mishap::errors}),
                             .share = one_of({0.3, 0.8, 1.0}),
                             .from = 5s + random_() % 20 * 250ms,
                             .to = one_of<duration>({15s, 1h})});
        for (int left = one_of({0, 2, 5}); left > 0; --left) {
            const duration from = 5s + random_() % 40 * 250ms;
            episodes_.push_back({.what = static_cast<mishap>(random_() % 8),
                                 .dependency = random_() % dependencies_drawn,
                                 .share = one_of({0.3, 0.7, 1.0, 1.0}),
                                 .from = from,
                                 .to = from + one_of<duration>({4s, 12s, 1h, 1h})});
        }
    }

    void play_a_moment() {
        for (const episode& each : episodes_) {
            if (played.elapsed() == each.from || played.elapsed() == each.to)
                apply(each, played.elapsed() == each.from);
        }
        played.run(250ms);
    }

    bool has_begun() const {
        return std::ranges::any_of(episodes_, [&](const episode& each) { return each.from < played.elapsed(); });
    }

    // With a margin, because these seconds are not the spans that health is judged over.
    bool most_have_failed_for_5_s() const {
        const auto now = static_cast<std::size_t>(played.elapsed() / 1s);
        if (now < 5 || played.elapsed() % 1s != 0s) return false;
        for (std::size_t second = now - 5; second < now; ++second) {
            if (played.failed_share(second) < 0.6) return false;
        }
        return true;
    }

    // Whether the words are about something that was done to that dependency, and whose harm may still be felt.
    bool is_true(const concern& said) const {
        const auto says = [&](std::string_view words) { return said.what.find(words) != std::string::npos; };
        const auto suffers = [&](mishap what, duration felt_for = 4s) {
            return std::ranges::any_of(episodes_, [&](const episode& each) {
                const bool is_felt = played.elapsed() < each.to + felt_for;
                const bool is_named = what == mishap::strays || says(fmt::format("dep{}", each.dependency));
                return each.what == what && each.from < played.elapsed() && is_felt && is_named;
            });
        };
        if (says("match no route")) return suffers(mishap::strays);
        if (says("has its breaker forced open")) return suffers(mishap::forced_open);
        if (says("2 of 2 endpoints out") || says("no endpoint")) return suffers(mishap::no_endpoint);
        if (says("injected")) return suffers(mishap::injected);
        if (says("answer") || says("time out") || says("overload")) return suffers(mishap::hangs, 1min);
        if (says("refused by a breaker") && suffers(mishap::forced_open)) return true;
        // A breaker stays open for a while after the fault has ended.
        if (says("is failing") || says("refused by a breaker"))
            return suffers(mishap::hangs, 1min) || suffers(mishap::errors, 1min) || suffers(mishap::injected, 1min);
        return (says("fail") || says("errors")) && (suffers(mishap::errors) || suffers(mishap::injected));
    }

private:
    template <class Value>
    Value one_of(std::initializer_list<Value> values) {
        return values.begin()[random_() % values.size()];
    }

    std::string draw_policy() {
        std::string text =
            "routes: [{prefix: /dep0, to: dep0}, {prefix: /dep1, to: dep1}, {prefix: /dep2, to: dep2}, "
            "{prefix: /dep0-too, to: dep0}]\ndependencies:\n";
        for (std::size_t number = 0; number < dependencies_drawn; ++number) {
            text += fmt::format(
                "  dep{}: {{endpoints: ['http://127.0.0.1:1', 'http://127.0.0.1:2'], faults: {{errors: 100%}}, {}}}\n",
                number,
                one_of({"breaker: auto", "breaker: auto", "breaker: false", "breaker: {failures: 5}",
                        "bulkhead: {concurrent: 40}", "timeout: {attempt: 1s, total: 2s}"}));
        }
        return text;
    }

    void apply(const episode& which, bool begins) {
        const pipeline& guards = played.guards[which.dependency];
        played_service& service = played.services[which.dependency];
        const instant now = played.clock.now();
        switch (which.what) {
            case mishap::errors: service.errors = begins ? which.share : 0; break;
            case mishap::hangs: service.hangs = begins ? which.share : 0; break;
            case mishap::injected: guards.inject_faults(begins ? on : off); break;
            case mishap::strays: played.callers.back().rate = begins ? 60 * which.share : 0; break;
            case mishap::forced_open: begins ? guards.breaker().force_open(now) : guards.breaker().release(now); break;
            case mishap::forced_closed:
                begins ? guards.breaker().force_closed(now) : guards.breaker().release(now);
                break;
            case mishap::drained:
            case mishap::no_endpoint:
                (void)guards.drain_endpoint("http://127.0.0.1:1", begins ? on : off);
                if (which.what == mishap::no_endpoint)
                    guards.set_endpoints({{"http://127.0.0.1:1"}, {"http://127.0.0.1:2", !begins}});
        }
    }

    std::mt19937_64 random_;
    std::vector<episode> episodes_;

public:
    played_sidecar played;
};

TEST(random_outages, read_as_failing_with_a_true_cause_first) {
    const char* wanted = std::getenv("SEAWALL_OUTAGES");
    const std::uint64_t draws = wanted != nullptr ? std::stoull(wanted) : 150;
    std::uint64_t outages = 0;
    for (std::uint64_t seed = 1; seed <= draws; ++seed) {
        drawn_outage drawn{seed};
        bool was_out = false;
        while (drawn.played.elapsed() < length_drawn) {
            drawn.play_a_moment();
            const auto where = [&] { return fmt::format("seed {} at {} ms", seed, drawn.played.elapsed() / 1ms); };
            if (!drawn.has_begun()) {
                // An endpoint may be avoided for having had the slower kind of call, which costs no caller anything.
                for (const concern& each : drawn.played.concerns())
                    EXPECT_THAT(each.what, testing::EndsWith("doing poorly")) << where();
            }
            if (!drawn.most_have_failed_for_5_s()) continue;
            was_out = true;
            const std::vector<concern> found = drawn.played.concerns();
            ASSERT_FALSE(found.empty()) << where();
            EXPECT_EQ(name_of(found.front().level), "failing") << where() << ": " << found.front().what;
            EXPECT_TRUE(drawn.is_true(found.front())) << where() << ": " << found.front().what;
        }
        outages += was_out ? 1 : 0;
    }
    EXPECT_GT(outages, draws / 4);
}

}  // namespace
}  // namespace seawall::admin
