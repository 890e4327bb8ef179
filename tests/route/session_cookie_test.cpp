#include "route/session_cookie.hpp"

#include <initializer_list>
#include <string_view>

#include <gtest/gtest.h>

namespace seawall::route {
namespace {

std::string_view session_among(std::initializer_list<std::string_view> lines) {
    http::field_list fields;
    for (const std::string_view line : lines) fields.add({http::known::cookie, "Cookie", line});
    return session_cookie(fields);
}

TEST(session_cookies, are_known_by_their_names) {
    EXPECT_EQ(session_among({"_ga=GA1.2; PHPSESSID=a1; theme=dark"}), "a1");
    EXPECT_EQ(session_among({"theme=dark", "connect.sid=s%3Ab=="}), "s%3Ab==");
    EXPECT_EQ(session_among({"session=; ;sid; __Host-Session = c3 "}), "c3");
    EXPECT_EQ(session_among({"sidebar=open; last=session; =x"}), "");
    EXPECT_EQ(session_among({}), "");
}

}  // namespace
}  // namespace seawall::route
