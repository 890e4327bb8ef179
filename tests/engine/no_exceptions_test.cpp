// Compiled with -fno-exceptions and -fno-rtti.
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

TEST(without_exceptions, a_pipeline_has_its_classifier) {
    const pipeline bank{"bank", {}, {.classifier = fails_if([](short status) { return status >= 500; })}};
    EXPECT_TRUE(bank.try_call([] { return short{200}; }));
    EXPECT_FALSE(bank.try_call([] { return short{500}; }));
    EXPECT_NE(bank.try_call([] { return 500.0F; }).error().message().find("does not take `float`"), std::string::npos);
}

}  // namespace
}  // namespace seawall
