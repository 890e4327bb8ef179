#include "route/error_page.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>

#include <fmt/core.h>

#include "http/text.hpp"

namespace seawall::route {
namespace {

// The empty icon saves an overloaded site a request for /favicon.ico.
constexpr std::string_view built_in_page = R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>{{title}}</title>
<style>
body { font: 1.125rem/1.5 system-ui, sans-serif; max-width: 32rem; margin: 18vh auto 2rem; padding: 0 1.5rem }
h1 { font-size: 1.6rem; line-height: 1.25 }
footer { margin-top: 2.5rem; font-size: .8rem; opacity: .7; overflow-wrap: anywhere }
</style>
</head>
<body>
<main>
<h1>{{title}}</h1>
<p>{{message}}</p>
<p>{{advice}}</p>
</main>
<footer>Status {{status}}<br>Reference {{request_id}}</footer>
</body>
</html>
)";

constexpr std::uint64_t longest_reload = 600;

double quality_of(std::string_view parameters) {
    double quality = 1;
    while (!parameters.empty()) {
        const std::string_view each = http::take_item(parameters, ';');
        if (http::starts_with_ignoring_case(each, "q="))
            std::from_chars(each.data() + 2, each.data() + each.size(), quality);
    }
    return quality;
}

bool prefers_html(std::string_view accept) {
    // Java's HttpURLConnection sends this for a program that asks for nothing.
    if (accept.starts_with("text/html, image/gif, image/jpeg,")) return false;
    double html = 0;
    double json = 0;
    double any = 0;
    while (!accept.empty()) {
        std::string_view range = http::take_item(accept);
        const std::string_view type = http::take_item(range, ';');
        if (http::equals_ignoring_case(type, "text/html")) html = quality_of(range);
        if (type == "*/*") any = quality_of(range);
        if (http::has_token("application/json, application/problem+json", type))
            json = std::max(json, quality_of(range));
    }
    return html > json && html >= any;
}

std::string as_html(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        const bool is_markup = std::string_view{"&<>\"'`"}.find(letter) != std::string_view::npos;
        escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    return escaped;
}

struct page_wording {
    std::string_view title;
    std::string_view message;
};

page_wording page_wording_of(unsigned status) {
    switch (status) {
        case 202: return {"We have your request", "It is saved, and will be handled as soon as possible."};
        case 401: return {"You need to sign in", "You are not signed in, or your sign-in has expired."};
        case 403: return {"This is not allowed", "The site does not accept this request."};
        case 404: return {"Page not found", "There is nothing at this address."};
        case 408: return {"That took too long to send", "The connection was too slow, or it stalled."};
        case 413:
        case 431: return {"That is too large", "The request is larger than this site accepts."};
        case 429: return {"Too many requests", "More requests have come in than are allowed for now."};
        case 503: return {"This site is busy", "It cannot take your request right now."};
        case 504: return {"This is taking too long", "The site did not answer in time."};
        default: break;
    }
    if (status >= 500) return {"Something went wrong", "The site could not answer. The fault is not yours."};
    return {"That did not work", "The site could not accept this request."};
}

std::uint64_t seconds_to_wait(const page_facts& facts) {
    const auto wait = std::chrono::ceil<std::chrono::seconds>(facts.retry_after.value_or(duration{}));
    return static_cast<std::uint64_t>(std::max<std::int64_t>(wait.count(), 2));
}

bool will_pass(const page_facts& facts) {
    return facts.status >= 500 || (facts.status == 429 && facts.retry_after);
}

std::string span_in_words(std::uint64_t seconds) {
    if (seconds < 120) return fmt::format("{} seconds", seconds);
    if (seconds < 7200) return fmt::format("about {} minutes", (seconds + 59) / 60);
    return fmt::format("about {} hours", (seconds + 3599) / 3600);
}

std::string advice_for(const page_facts& facts, std::optional<std::uint64_t> reload_in) {
    if (facts.status == 202) return "There is no need to send it again.";
    if (reload_in) return fmt::format("This page will try again by itself in {}.", span_in_words(*reload_in));
    if (!facts.is_read && facts.may_have_acted)
        return "Your request may have gone through. Check whether it did before you send it again.";
    const std::string_view outcome = facts.is_read ? "" : "Your request did not go through.";
    if (!will_pass(facts)) return std::string{outcome};
    const std::uint64_t wait = seconds_to_wait(facts);
    return fmt::format("{}{}You can try again in {}.", outcome, outcome.empty() ? "" : " ",
                       wait < 10 ? "a moment" : span_in_words(wait));
}

}  // namespace

bool is_navigation(const http::field_list& request) {
    // Browsers send Sec-Fetch-Mode only over HTTPS and to loopback.
    return prefers_html(request.only("Accept").value_or("")) &&
           request.only("Sec-Fetch-Mode").value_or("navigate") == "navigate" &&
           request.only("X-Requested-With") != "XMLHttpRequest";
}

error_page make_error_page(const config::page_settings& settings, const page_facts& facts, std::uint64_t chance) {
    error_page made;
    if (const std::uint64_t wait = seconds_to_wait(facts); facts.is_read && will_pass(facts) && wait <= longest_reload)
        made.reload_in = wait + chance % (std::clamp<std::uint64_t>(wait / 2, 6, 60) + 1);
    std::string advice = advice_for(facts, made.reload_in);
    if (!facts.challenge.empty())
        advice += fmt::format(R"( <a href="{}">Show that you are not a robot</a>.)", as_html(facts.challenge));

    const page_wording words = page_wording_of(facts.status);
    std::string_view rest = settings.text.empty() ? built_in_page : std::string_view{settings.text};
    while (const auto found = config::find_placeholder(rest)) {
        made.html += rest.substr(0, found->at);
        if (found->name == "status") made.html += std::to_string(facts.status);
        if (found->name == "title") made.html += words.title;
        if (found->name == "message") made.html += words.message;
        if (found->name == "advice") made.html += advice;
        if (found->name == "request_id") made.html += as_html(facts.request_id);
        rest.remove_prefix(found->at + found->size);
    }
    made.html += rest;
    if (made.reload_in) {
        // At a URL with a fragment, a Refresh header only scrolls.
        made.html.insert(
            std::min(made.html.rfind("</body>"), made.html.size()),
            fmt::format("<script>setTimeout(() => location.href.includes('#') && location.reload(), {}000)</script>\n",
                        *made.reload_in));
    }
    return made;
}

}  // namespace seawall::route
