// Nothing here opens a socket.
#include "route/destination.hpp"

#include <gtest/gtest.h>

#include "config/keys/load.hpp"

namespace seawall::route {
namespace {

config::destination_settings allowing(const std::string& list) {
    return *config::load_text("dependencies: {d: {destinations: {allow: [" + list + "]}}}", "p")
                .dependencies.front()
                .destinations;
}

// The URL as it is understood, or the status of the refusal.
std::string judged(const config::destination_settings& rules, std::string_view url) {
    const auto found = judge_destination(url, rules);
    return found ? found->url() : std::to_string(status_of(found.error()));
}

bool dials(const config::destination_settings& rules, std::string_view ip, std::uint16_t port = 443) {
    return may_dial(io::ip_address::parse(ip).value(), {.address = {"a.example", port}, .secure = true}, rules);
}

TEST(destination, has_one_spelling_that_reads_back) {
    const auto rules = allowing("'*:*'");
    for (const auto& [written, meant] : {std::pair{"HTTPS://Api.Example.COM.", "https://api.example.com:443/"},
                                         {"http://a.example:80?x=1#y", "http://a.example:80/?x=1"},
                                         {"http://[2606:4700:0::1]:81/A", "http://[2606:4700::1]:81/A"},
                                         {"http://[::ffff:8.8.8.8]/", "http://8.8.8.8:80/"}}) {
        EXPECT_EQ(judged(rules, written), meant);
        EXPECT_EQ(judged(rules, meant), meant);
    }
    EXPECT_EQ(judge_destination("https://a.example:443/", rules)->where.authority, "a.example");
    EXPECT_EQ(judge_destination("https://a.example:80/", rules)->where.authority, "a.example:80");
}

TEST(destination, must_be_a_plain_url) {
    const auto rules = allowing("'*:*'");
    for (const char* url : {"", "/path", "a.example", "ftp://a.example/", "http://", "http:///x", "http://a.example:0/",
                            "http://a.example:65536/", "http://a.example@b.example/", "http://a.example\\@b.example/",
                            "http://a.example/a b", "http://a..example/", "http://a.example../", "http://%61.example/",
                            "http://bücher.example/", "http://[fe80::1%25eth0]/", "http://[v1.a]/", "http://::1/"}) {
        EXPECT_EQ(judged(rules, url), "400") << url;
    }
}

TEST(destination, passes_only_by_a_listed_host_scheme_and_port) {
    const auto rules = allowing("api.example.com, '*.hooks.example', 'https://safe.example', 'odd.example:8000-8009'");
    for (const char* url : {"https://api.example.com", "http://API.example.com./", "https://a.b.hooks.example",
                            "https://safe.example", "http://odd.example:8009"}) {
        EXPECT_TRUE(judge_destination(url, rules)) << url;
    }
    for (const char* url :
         {"https://example.com", "https://x.api.example.com", "https://api.example.com.b.example",
          "https://api.example.com:8443", "https://hooks.example", "https://myhooks.example", "http://safe.example",
          "http://safe.example:443", "http://odd.example", "http://odd.example:8010", "http://8.8.8.8",
          "http://b.example/api.example.com", "http://b.example#@api.example.com"}) {
        EXPECT_EQ(judged(rules, url), "403") << url;
    }
}

TEST(destination, is_never_an_address_in_disguise) {
    const auto rules = allowing("'*'");
    for (const char* host : {"127.0.0.1", "127.0.0.1.", "127.1", "2130706433", "0x7f000001", "0x7F.1", "0177.0.0.1",
                             "0", "[::1]", "[::ffff:7f00:1]", "[0:0:0:0:0:ffff:10.0.0.1]"}) {
        EXPECT_EQ(judged(rules, std::string{"http://"} + host), "403") << host;
    }
}

TEST(destination, is_dialled_only_at_a_public_address) {
    // A range as wide as the internet is no wish to reach the inside.
    for (const auto& rules : {allowing("'*'"), allowing("0.0.0.0/0, '::/0'")}) {
        for (const char* ip : {"0.0.0.0",
                               "0.1.2.3",
                               "127.9.9.9",
                               "10.0.0.1",
                               "172.16.0.1",
                               "172.31.255.255",
                               "192.168.1.1",
                               "169.254.169.254",
                               "100.64.0.1",
                               "100.127.255.255",
                               "192.0.0.192",
                               "198.18.0.1",
                               "224.0.0.1",
                               "240.0.0.1",
                               "255.255.255.255",
                               "168.63.129.16",
                               "::",
                               "::1",
                               "::127.0.0.1",
                               "::ffff:192.168.0.1",
                               "::ffff:0:10.0.0.1",
                               "64:ff9b::10.0.0.1",
                               "64:ff9b:1::1",
                               "2002:7f00:1::",
                               "2002:a9fe:a9fe::1",
                               "2001::1",
                               "fd00:ec2::254",
                               "fe80::1",
                               "fec0::1",
                               "ff02::1"}) {
            EXPECT_FALSE(dials(rules, ip)) << ip;
        }
        for (const char* ip :
             {"8.8.8.8", "172.15.255.255", "172.32.0.0", "100.63.255.255", "100.128.0.0", "223.255.255.255",
              "2606:4700::1", "2001:4860::1", "64:ff9b::8.8.8.8", "2002:808:808::1"}) {
            EXPECT_TRUE(dials(rules, ip)) << ip;
        }
    }
}

TEST(destination, is_dialled_at_a_private_address_that_is_listed) {
    const auto rules = allowing("a.example, 10.1.0.0/16, '192.168.0.7:8443', '[fd00::/16]:443', 0.0.0.0, 224.0.0.0/4");
    EXPECT_TRUE(dials(rules, "10.1.2.3", 9000));
    EXPECT_TRUE(dials(rules, "::ffff:10.1.2.3"));
    EXPECT_TRUE(dials(rules, "192.168.0.7", 8443));
    EXPECT_TRUE(dials(rules, "fd00::7"));
    EXPECT_FALSE(dials(rules, "fd00::7", 22));
    for (const char* ip : {"10.2.0.1", "192.168.0.7", "64:ff9b::10.1.2.3", "0.0.0.0", "224.0.0.1"})
        EXPECT_FALSE(dials(rules, ip)) << ip;
    EXPECT_EQ(judged(rules, "http://b.example"), "403");
}

}  // namespace
}  // namespace seawall::route
