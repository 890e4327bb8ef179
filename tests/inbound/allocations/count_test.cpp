// Counts allocations by replacing operator new, as the sanitizers do too, so their builds leave this out.
#include <gtest/gtest.h>

#include <seawall/inbound.hpp>

#include "../../../bench/library/allocations.hpp"
#include "core/support.hpp"

namespace seawall {
namespace {

TEST(inbound_cost, an_admission_or_a_refusal_allocates_nothing) {
    manual_clock clock;
    const inbound guard{"orders",
                        {.limits = {{"per-ip", {.rate = {1000, 1s}, .queue = 10}, &inbound_request::caller},
                                    {.name = "trial", .options = {.rate = {1, 1h}}, .observe = true}},
                         .timeout = 2s},
                        {.clock = &clock}};
    const pipeline bank{"bank", {}, {.clock = &clock}};
    const std::stop_source hang_up;
    const std::string timeout = "500";
    int served = 0;
    const auto serve = [&] {
        clock.advance(20ms);
        inbound_request request{.kind = "POST /orders, and too long for a small string",
                                .caller = "2001:db8:1234:5678:9abc:def0:1234:5678",
                                .arrived = clock.now() - 15ms,
                                .stop = hang_up.get_token(),
                                .header = [&](std::string_view) -> std::string_view { return timeout; }};
        if (const auto admitted = guard.admit(request)) bank.call([&] { ++served; });
        guard.async_admit(request, [&](permit admitted) { admitted.run([&] { served += admitted ? 1 : 0; }); });
        request.cost = 5000;
        served += guard.admit(request) ? 1 : 0;
    };

    // A limit stores a key when it first sees it.
    const std::int64_t at_first = allocations_on_this_thread();
    serve();
    const std::int64_t before = allocations_on_this_thread();
    EXPECT_GT(before, at_first);
    for (int i = 1; i < 1000; ++i) serve();
    EXPECT_EQ(allocations_on_this_thread(), before);
    EXPECT_EQ(served, 2000);
}

}  // namespace
}  // namespace seawall
