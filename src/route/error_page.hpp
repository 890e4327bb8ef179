// Seawall's own answers as a visitor reads them. They name nothing that is behind Seawall.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "config/model/website_settings.hpp"
#include "http/message.hpp"
#include "route/problem.hpp"

namespace seawall::route {

// Whether a browser will show the answer as a page.
bool is_navigation(const http::field_list& request);

struct page_facts {
    unsigned status = 0;  // 202 for a request that was queued
    std::optional<duration> retry_after{};
    std::string_view challenge{};
    std::string_view request_id{};
    bool is_read = true;          // loading it again can do no harm
    bool may_have_acted = false;  // the request reached a dependency or a queue
};

struct error_page {
    std::string html{};
    std::optional<std::uint64_t> reload_in{};  // seconds
};

// `chance` is a random number, which spreads a crowd's return.
error_page make_error_page(const config::page_settings& settings, const page_facts& facts, std::uint64_t chance);

}  // namespace seawall::route
