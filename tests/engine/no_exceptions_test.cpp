// Compiled with -fno-exceptions.
#include <gtest/gtest.h>

#include <seawall/seawall.hpp>

namespace seawall {
namespace {

TEST(without_exceptions, pipelines_are_made_and_called) {
    EXPECT_EQ(pipeline::create("bank", {.retry = {.attempts = 0}}).error().message(),
              "retry.attempts must be at least 1");
    const auto bank = pipeline::create("bank");
    ASSERT_TRUE(bank);
    EXPECT_EQ(bank->try_call([] { return 7; }).value_or(0), 7);
    EXPECT_FALSE(bank->try_call([] { return std::make_error_code(std::errc::io_error); }));
}

}  // namespace
}  // namespace seawall
