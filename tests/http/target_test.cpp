#include "http/target.hpp"

#include <gtest/gtest.h>

namespace seawall::http {
namespace {

std::string joined(std::span<const segment> segments) {
    std::string text;
    for (const segment& part : segments) text.append("|").append(part.name);
    return text;
}

TEST(Target, ResolvesDotSegmentsAndNothingElse) {
    for (const auto& [given, forwarded] :
         std::initializer_list<std::pair<const char*, const char*>>{{"/a/b/c/./../../g", "/a/g"},
                                                                    {"/a/..", "/"},
                                                                    {"/a/b/.", "/a/b/"},
                                                                    {"/../../a", "/a"},
                                                                    {"/a/%2e%2E/b", "/b"},
                                                                    {"/a//../b", "/a/b"},
                                                                    {"/.a/.../b..", "/.a/.../b.."},
                                                                    {"//%41%2f%zz;x/", "//%41%2f%zz;x/"},
                                                                    {"?q", "/"}}) {
        target parsed;
        ASSERT_EQ(parsed.assign(given), std::nullopt) << given;
        EXPECT_EQ(parsed.path(), forwarded);
    }
}

TEST(Target, SegmentsAreDecodedAndBare) {
    target parsed;
    ASSERT_EQ(parsed.assign("//%61dmin;v=1/x%2Fy\\z/?a=/../"), std::nullopt);
    EXPECT_EQ(joined(parsed.segments()), "|admin|x/y\\z");
    EXPECT_EQ(joined(parsed.segments_with(parsed.quirks())), "|admin;v=1|x|y|z");
    EXPECT_EQ(joined(parsed.segments_with(target::splits_at_backslash)), "|admin|x/y|z");
    EXPECT_EQ(parsed.query(), "?a=/../");
}

TEST(Target, RefusesWhatServersWouldResolveDifferently) {
    for (const char* given : {"/a/..%2fb", "/a/%2e%2e%5Cb", "/a\\..\\b", "/a/..;/b", "/a/.;x/b", "/a%00", "/a#b"}) {
        EXPECT_NE(target{}.assign(given), std::nullopt) << given;
    }
}

TEST(Target, AParameterCountsOnlyIfItIsGivenOnce) {
    target parsed;
    ASSERT_EQ(parsed.assign("/?a=x+y%26=&b=1&%62=2&c"), std::nullopt);
    EXPECT_EQ(parsed.parameter("a"), "x y&=");
    EXPECT_EQ(parsed.parameter("b"), std::nullopt);
    EXPECT_EQ(parsed.parameter("c"), "");
    EXPECT_EQ(parsed.parameter("d"), std::nullopt);
}

}  // namespace
}  // namespace seawall::http
