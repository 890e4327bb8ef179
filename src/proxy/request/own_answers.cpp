#include "proxy/request/own_answers.hpp"

#include <algorithm>
#include <chrono>
#include <iterator>
#include <string>

#include <fmt/format.h>

#include "http/text.hpp"

namespace seawall::proxy {
namespace {

// The words that the clients of Stripe, OpenAI and their like know.
std::string_view error_type(unsigned status) {
    if (status == 401) return "authentication_error";
    if (status == 429) return "rate_limit_error";
    return status >= 500 ? "api_error" : "invalid_request_error";
}

// Rounded up, so that a caller who waits this long is not early.
std::uint64_t whole_seconds(duration span) {
    return std::max<std::int64_t>(1, std::chrono::ceil<std::chrono::seconds>(span).count());
}

// A structured field's string holds only ASCII.
std::string ascii_name(std::string_view name) {
    std::string ascii;
    for (const unsigned char letter : name) {
        ascii += letter < 0x80 ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
    }
    return ascii;
}

}  // namespace

void write_whole_body(http::server_stream& caller, std::string_view body) {
    caller.end_head({.has_body = true, .length = body.size()});
    caller.write_body(body);
    caller.end_body({});
}

void write_proxy_status(http::server_stream& caller, const problem& what) {
    fmt::memory_buffer text;
    fmt::format_to(std::back_inserter(text), "seawall; error={}", proxy_error_of(what));
    caller.add_field("Proxy-Status", {text.data(), text.size()});
}

void write_problem(http::server_stream& caller, const problem& what) {
    const unsigned status = status_of(what);
    write_proxy_status(caller, what);
    caller.add_field("Date", http::current_date());
    caller.add_field("Content-Type", "application/problem+json");
    if (status == 503)
        caller.add_field("Retry-After", http::digits{whole_seconds(what.retry_after.value_or(duration{}))});

    fmt::memory_buffer text;
    const auto out = std::back_inserter(text);
    fmt::format_to(out, R"({{"title":"{}","status":{},"reason":"{}")", http::reason_phrase(status), status,
                   name_of(what.reason));
    if (!what.dependency.empty()) fmt::format_to(out, R"(,"dependency":"{}")", what.dependency);
    if (!what.queue.empty()) fmt::format_to(out, R"(,"queue":"{}")", what.queue);
    if (!what.limit.empty()) fmt::format_to(out, R"(,"limit":"{}")", what.limit);
    if (!what.challenge.empty()) fmt::format_to(out, R"(,"challenge":"{}")", what.challenge);
    fmt::format_to(out, R"(,"detail":"{}")", detail_of(what));
    // Some clients, such as Stripe's, go by this member and not by the status.
    fmt::format_to(out,
                   R"(,"error":{{"message":"Seawall: {}","type":"{}","code":"{}"}}}})"
                   "\n",
                   detail_of(what), error_type(status), name_of(what.reason));
    write_whole_body(caller, {text.data(), text.size()});
}

void write_problem_page(http::server_stream& caller, const problem& what, const route::error_page& page) {
    write_proxy_status(caller, what);
    if (status_of(what) == 503)
        caller.add_field("Retry-After", http::digits{whole_seconds(what.retry_after.value_or(duration{}))});
    write_html(caller, page);
}

void write_html(http::server_stream& caller, const route::error_page& page) {
    caller.add_field("Date", http::current_date());
    caller.add_field("Content-Type", "text/html; charset=utf-8");
    caller.add_field("Cache-Control", "no-store");
    caller.add_field("X-Content-Type-Options", "nosniff");
    // As a header it needs no script, and works for the policy's own page too.
    if (page.reload_in) caller.add_field("Refresh", http::digits{*page.reload_in});
    write_whole_body(caller, page.html);
}

void write_page(http::server_stream& caller, const config::static_response& page) {
    for (const net::header& line : page.headers) caller.add_field(line.name, line.value);
    if (!net::find_header(page.headers, "Date")) caller.add_field("Date", http::current_date());
    if (!page.body.empty() && !net::find_header(page.headers, "Content-Type")) {
        caller.add_field("Content-Type", "text/plain; charset=utf-8");
    }
    write_whole_body(caller, page.body);
}

// As in draft 10 of the IETF's RateLimit fields.
void write_quota_fields(http::server_stream& caller, const config::limit& limit, const quota& answer) {
    const std::string name = ascii_name(limit.name);
    const rate& allowed = limit.options.rate;
    // A window is whole seconds, so the quota of any other period is scaled to match.
    const std::uint64_t window = whole_seconds(allowed.per);
    const double periods = std::chrono::duration<double>{std::chrono::seconds{window}} / allowed.per;
    caller.add_field("RateLimit-Policy",
                     fmt::format(R"("{}";q={:.0f};w={})", name, static_cast<double>(allowed.count) * periods, window));

    std::string state = fmt::format(R"("{}";r={})", name, answer.remaining);
    if (answer.retry_after) {
        const std::uint64_t wait = whole_seconds(*answer.retry_after);
        state += fmt::format(";t={}", wait);
        if (!limit.respond || !net::find_header(limit.respond->headers, "Retry-After")) {
            caller.add_field("Retry-After", http::digits{wait});
        }
    }
    caller.add_field("RateLimit", state);
    if (!answer && !limit.challenge.empty())
        caller.add_field("Link", fmt::format(R"(<{}>; rel="challenge")", limit.challenge));
}

}  // namespace seawall::proxy
