#include "route/stream_syntax.hpp"

#include <gtest/gtest.h>

namespace seawall::route {
namespace {

http::response_head head_of_type(std::string_view type) {
    http::response_head head;
    head.fields.add({http::known::content_type, "Content-Type", type});
    return head;
}

// The same must come out whole and byte by byte.
template <class Finder>
bool finds_in(Finder whole, std::string_view text) {
    Finder piecemeal = whole;
    bool found = false;
    for (std::size_t at = 0; at < text.size(); ++at) found = piecemeal.read(text.substr(at, 1));
    EXPECT_EQ(whole.read(text), found) << text;
    return found;
}

TEST(first_event, is_a_blank_line_after_data) {
    const first_event_finder finder{head_of_type("text/event-stream; charset=utf-8")};
    for (const char* text : {"data: 1\n\n", "data:1\r\n\r\n", "data\r\r", ": hi\n\nevent: a\ndata: 1\nid: 2\n\n",
                             "\357\273\277data: 1\n\n"})
        EXPECT_TRUE(finds_in(finder, text)) << text;
    for (const char* text : {"\n\n\r\n", ": data: 1\n\n", "retry: 5\n\nid: 1\n\n", "data: 1\r\n", "database: 1\n\n"})
        EXPECT_FALSE(finds_in(finder, text)) << text;
}

TEST(first_event, is_the_first_byte_of_what_cannot_be_read) {
    http::response_head compressed = head_of_type("text/event-stream");
    compressed.fields.add({http::known::other, "Content-Encoding", "gzip"});
    for (first_event_finder finder : {first_event_finder{compressed}, first_event_finder{head_of_type("audio/mpeg")}}) {
        EXPECT_FALSE(finder.read(""));
        EXPECT_FALSE(finder.lacks_data());
        EXPECT_TRUE(finder.read("x"));
    }
}

TEST(stream_flag, is_found_only_at_the_top) {
    for (const char* text : {R"({"stream":true})", R"({ "a": [1, {"b": "}\"\\"}], "stream" : true , "c": 1})"})
        EXPECT_TRUE(finds_in(stream_flag_finder{}, text)) << text;
    for (const char* text : {R"({"stream":false})", R"({"a":{"stream":true}})", R"({"a":",\"stream\":true,"})",
                             R"({"upstream":true})", R"({"stream":"true"})", R"([{"stream":true}])", "]]}"})
        EXPECT_FALSE(finds_in(stream_flag_finder{}, text)) << text;
}

}  // namespace
}  // namespace seawall::route
