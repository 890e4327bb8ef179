// What a policy says for browsers: the page for Seawall's own answers, and who may read a route's answers.
#pragma once

#include <array>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/time.hpp>

namespace seawall::config {

struct page_settings {
    bool enabled = true;
    std::string file{};  // load_file makes it absolute, and reads it into `text`
    std::string text{};  // empty for the built-in page
};

// Each is written in a page as {{NAME}}.
inline constexpr std::array<std::string_view, 5> page_placeholders{"status", "title", "message", "advice",
                                                                   "request_id"};

struct placeholder {
    std::size_t at = 0;
    std::size_t size = 0;  // with its braces
    std::string_view name{};
};
// The first word of lower-case letters and `_` in double braces.
std::optional<placeholder> find_placeholder(std::string_view page);

struct cors_settings {
    std::vector<std::string> origins{};  // as browsers send them, or with `*.` before the host; or `*`, or `null`
    bool credentials = false;            // never with `*` or `null`
    std::optional<std::vector<std::string>> headers{};  // none: any
    std::vector<std::string> expose{};
    duration max_age = std::chrono::minutes{10};
};

}  // namespace seawall::config
