#include "http/h1/head_parser.hpp"

#include <string>

#include <gmock/gmock.h>

namespace seawall::http {
namespace {

using namespace std::string_literals;

struct HeadParser : testing::Test {
    parsed_head parse_request(std::string_view text) { return head_parser{}.parse(text, 65536, request); }
    parsed_head parse_response(std::string_view text) { return head_parser{}.parse(text, 65536, response); }

    request_head request;
    response_head response;
};

std::vector<std::string_view> names_in(const field_list& fields) {
    std::vector<std::string_view> names;
    for (const field& line : fields) names.push_back(line.name);
    return names;
}

TEST_F(HeadParser, KeepsOnlyEndToEndFieldsInTheirOrderAndCase) {
    const auto parsed = parse_request(
        "PUT /a?b HTTP/1.1\r\nhOst: x:1\r\nb: 1\r\nConnection: X-Hop, keep-alive\r\nx-hop: 1\r\nTE: trailers\r\n"
        "Upgrade: h2c\r\nKeep-Alive: 5\r\nProxy-Authorization: x\r\nContent-Length: 2\r\nA:  2 \r\n\r\nhi");
    ASSERT_EQ(parsed.state, parsed_head::complete);
    EXPECT_THAT(names_in(request.fields), testing::ElementsAre("b", "A"));
    EXPECT_EQ(request.fields.only("a"), "2");
    EXPECT_EQ(request.authority, "x:1");
    EXPECT_EQ(request.body.length, 2U);
    EXPECT_TRUE(request.accepts_trailers);
}

TEST_F(HeadParser, GivesTheSameHeadHoweverTheBytesAreSplit) {
    const std::string text = "GET /path HTTP/1.1\r\nHost: x\r\nLong: " + std::string(1200, 'v') + "\r\nEmpty:\r\n\r\n";
    head_parser parser;
    for (std::size_t size = 1; size < text.size(); ++size) {
        ASSERT_EQ(parser.parse(text.substr(0, size), 65536, request).state, parsed_head::incomplete) << size;
    }
    EXPECT_EQ(parser.parse(text + "NEXT", 65536, request).size, text.size());
    EXPECT_EQ(request.target, "/path");
    EXPECT_EQ(request.fields.only("empty"), "");
}

TEST_F(HeadParser, FindsAFoldThatArrivesInTheNextRead) {
    const std::string start = "GET / HTTP/1.1\r\nHost: x\r\nA: 1\r\n";
    head_parser parser;
    ASSERT_EQ(parser.parse(start, 65536, request).state, parsed_head::incomplete);
    EXPECT_EQ(parser.parse(start + " 2\r\n\r\n", 65536, request).state, parsed_head::malformed);
}

TEST_F(HeadParser, RefusesFieldsThatTwoParsersCouldReadDifferently) {
    for (const std::string& fields : {"Content-Length: 1\r\nContent-Length: 2"s,
                                      "Content-Length: 1\r\nContent-Length: 1"s,
                                      "Content-Length: 1, 1"s,
                                      "Content-Length: +1"s,
                                      "Content-Length: -1"s,
                                      "Content-Length: 0x1"s,
                                      "Content-Length: 1 1"s,
                                      "Content-Length:"s,
                                      "Content-Length: 18446744073709551616"s,
                                      "Content-Length: 1\r\nTransfer-Encoding: chunked"s,
                                      "Transfer-Encoding: chunked\r\nContent-Length: 1"s,
                                      "Transfer-Encoding: identity\r\nContent-Length: 1"s,
                                      "Transfer-Encoding: gzip, chunked"s,
                                      "Transfer-Encoding: gzip\r\nTransfer-Encoding: chunked"s,
                                      "Transfer-Encoding: chunked, chunked"s,
                                      "Transfer-Encoding: xchunked"s,
                                      "Transfer-Encoding:"s,
                                      "Transfer-Encoding : chunked"s,
                                      "Transfer-Encoding:\r\n chunked"s,
                                      " Transfer-Encoding: chunked"s,
                                      "A: 1\nB: 2"s,
                                      "A: 1\rB: 2"s,
                                      "A: \0"s,
                                      ": 1"s,
                                      "A"s,
                                      "Host: y"s}) {
        EXPECT_EQ(parse_request("POST / HTTP/1.1\r\nHost: x\r\n" + fields + "\r\n\r\n").state, parsed_head::malformed)
            << fields;
    }
}

TEST_F(HeadParser, RefusesMalformedRequestLinesAndHosts) {
    for (const std::string start :
         {"GET / HTTP/1.1", "GET / HTTP/2.0\r\nHost: x", "GET  / HTTP/1.1\r\nHost: x", "GET /a b HTTP/1.1\r\nHost: x",
          "GET a HTTP/1.1\r\nHost: x", "GET * HTTP/1.1\r\nHost: x", "CONNECT x HTTP/1.1\r\nHost: x",
          "CONNECT /x:1 HTTP/1.1\r\nHost: x", "CONNECT x:1 HTTP/1.1\r\nHost: x\r\nContent-Length: 1",
          "GET http://user@x/ HTTP/1.1\r\nHost: x", "GET http:/// HTTP/1.1\r\nHost: x", "GET / HTTP/1.1\r\nHost: x/y",
          "GET / HTTP/1.1\r\nHost: x:y", "GET / HTTP/1.1\r\nHost: [::1", "GET / HTTP/1.1\r\nHost: x, y",
          "POST / HTTP/1.0\r\nTransfer-Encoding: chunked"}) {
        EXPECT_EQ(parse_request(start + "\r\n\r\n").state, parsed_head::malformed) << start;
    }
}

TEST_F(HeadParser, RefusesAnotherProtocolWithoutWaitingForAnEnd) {
    EXPECT_EQ(parse_request("\x16\x03\x01\x02").state, parsed_head::malformed);
    EXPECT_EQ(parse_response("SSH-2.0-OpenSSH_9.2\r\n").state, parsed_head::malformed);
}

TEST_F(HeadParser, TakesTheAuthorityFromAnAbsoluteTarget) {
    ASSERT_EQ(parse_request("GET HTTP://[::1]:80/a?b HTTP/1.1\r\nHost: other\r\n\r\n").state, parsed_head::complete);
    EXPECT_EQ(request.authority, "[::1]:80");
    EXPECT_EQ(request.target, "/a?b");
}

TEST_F(HeadParser, BoundsTheSizeAndTheNumberOfFields) {
    const std::string text = "GET / HTTP/1.1\r\nHost: x\r\n\r\n";
    EXPECT_EQ(head_parser{}.parse(text, text.size(), request).state, parsed_head::complete);
    EXPECT_EQ(head_parser{}.parse(text, text.size() - 1, request).state, parsed_head::too_large);

    std::string many = "GET / HTTP/1.1\r\nHost: x\r\n";
    for (std::size_t count = 0; count <= max_fields; ++count) many += "a: b\r\n";
    EXPECT_EQ(parse_request(many + "\r\n").state, parsed_head::too_large);
}

TEST_F(HeadParser, AcceptsAStatusLineWithoutAReason) {
    const std::string text = "HTTP/1.1 204\r\n\r\n";
    EXPECT_EQ(parse_response(text).size, text.size());
    EXPECT_EQ(response.status, 204U);
    EXPECT_FALSE(response.body.has_body);
}

TEST_F(HeadParser, RefusesAStatusOutsideTheFiveClasses) {
    EXPECT_EQ(parse_response("HTTP/1.1 099 Low\r\n\r\n").state, parsed_head::malformed);
    EXPECT_EQ(parse_response("HTTP/1.1 600 High\r\n\r\n").state, parsed_head::malformed);
}

}  // namespace
}  // namespace seawall::http
