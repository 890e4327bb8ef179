// Compiled with -fno-exceptions.
#include <gtest/gtest.h>

#include <seawall/batcher.hpp>
#include <seawall/cache.hpp>
#include <seawall/collapser.hpp>
#include <seawall/failover.hpp>
#include <seawall/resource_pool.hpp>
#include <seawall/saga.hpp>
#include <seawall/size_cap.hpp>
#include <seawall/supervised_task.hpp>
#include <seawall/watchdog.hpp>
#include <seawall/work_queue.hpp>

namespace seawall {
namespace {

TEST(tools_without_exceptions, failures_come_back_as_values) {
    const auto fail = [](const auto&...) -> result<short> { return failure{.reason = reason::overloaded}; };
    EXPECT_EQ((cache<short>{{}, fail}.get("key").error().reason), reason::overloaded);
    EXPECT_EQ(collapser<short>{}.try_call("key", fail).error().reason, reason::overloaded);
    EXPECT_EQ((resource_pool<short>{{}, fail}.checkout().error().reason), reason::overloaded);
    EXPECT_EQ(failover{{pipeline{"only"}}}.try_call({}, fail).error().reason, reason::overloaded);
    EXPECT_EQ(saga{{{.run = fail}}}.run().error().reason, reason::overloaded);
    EXPECT_TRUE(validate(batcher_options{.max_size = 0}));
}

}  // namespace
}  // namespace seawall
