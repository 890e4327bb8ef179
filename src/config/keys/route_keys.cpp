#include <algorithm>
#include <array>
#include <memory>

#include <fmt/core.h>

#include <seawall/rate_limiter.hpp>

#include "config/keys/canary_keys.hpp"
#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/keys/website_keys.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

int count_present(const input& from, std::initializer_list<std::string_view> keys) {
    return static_cast<int>(std::ranges::count_if(keys, [&](std::string_view name) { return from.has(name); }));
}

binding failure_reason(std::string& into) {
    constexpr std::array<std::string_view, 11> reasons{
        "failed",     "timeout",   "connect_failed", "bad_response", "breaker_open",  "bulkhead_full",
        "overloaded", "throttled", "no_endpoint",    "no_quorum",    "injected_fault"};
    std::vector<binding> words;
    words.reserve(reasons.size());
    for (const std::string_view name : reasons) words.push_back(word(name, [&into, name] { into = name; }));
    return either(std::move(words));
}

void check_condition(const input& from, condition& when) {
    using source = request_key::source;
    const int subjects = count_present(from, {"header", "query", "claim"});
    const int comparisons = count_present(from, {"below", "above", "equals", "contains"});
    if (subjects > 1) from.refuse("takes only one of `header`, `query` and `claim`");
    if (subjects > 0 && comparisons == 0)
        from.refuse("needs `below`, `above`, `equals` or `contains` to compare the value with");
    if (subjects == 0 && (comparisons > 0 || !from.has("reason")))
        from.refuse("needs `header`, `query` or `claim` to compare");
    if (from.has("reason") && when.reasons.empty()) from.refuse("needs at least one `reason`");
    if (when.below && when.above && *when.below <= *when.above)
        from.refuse("can never match: `below` must exceed `above`");

    if (when.contains) when.contains = lower_case(*when.contains);
    when.value->from = from.has("header") ? source::header : from.has("claim") ? source::claim : source::query;
    if (subjects == 0) when.value.reset();
}

binding condition_keys(condition& into, bool after_failure) {
    request_key& value = into.value.emplace();
    std::vector<key> keys{
        {"header", header_name(value.name), "The request header to compare."},
        {"query", text(value.name), "The query parameter to compare."},
        {"claim", text(value.name), "The token's claim to compare. If it is a list, any item may match."},
        {"below", number(into.below), "Matches a number below this."},
        {"above", number(into.above), "Matches a number above this."},
        {"equals", text(into.equals), "Matches exactly this text."},
        {"contains", text(into.contains), "Matches a value that contains this text, ignoring case."},
    };
    if (after_failure) {
        keys.push_back({"reason", list_of(into.reasons, failure_reason),
                        "Why the call failed. `failed` is the dependency's own error status."});
    }
    return section(std::move(keys)).then([&into](const input& from) { check_condition(from, into); });
}

binding priority_word(priority& into) {
    return choice(into,
                  {{"critical", priority::critical}, {"normal", priority::normal}, {"sheddable", priority::sheddable}});
}

binding priority_rule_keys(priority_rule& into) {
    return section({
        {"priority", priority_word(into.priority), "The priority of the requests that match `when`.", required},
        {"when", request_condition(into.when), "The condition to match.", required},
    });
}

// The keys of all three actions are read side by side, and then one action is kept.
struct fallback_draft {
    std::optional<duration> max_age{};
    bool force = false;
    dependency_fallback other{};
    static_response response{};
    queue_fallback later{};
};

void choose_action(const input& from, const fallback_draft& draft, fallback& into) {
    if (count_present(from, {"stale", "to", "respond", "queue"}) != 1) {
        from.refuse("a fallback is exactly one of `stale`, `to`, `queue` and `respond`");
    }
    if (from.has("force") && !from.has("stale")) from.refuse("`force` goes only with `stale`");
    if (from.has("keep_credentials") && !from.has("to")) from.refuse("`keep_credentials` goes only with `to`");

    if (draft.max_age) into.action = stale_fallback{*draft.max_age, draft.force};
    if (from.has("to")) into.action = draft.other;
    if (from.has("queue")) into.action = draft.later;
    if (from.has("respond")) into.action = draft.response;
    if (!from.has("when")) into.when = {};
}

binding fallback_keys(fallback& into, const defined_names& names) {
    const auto draft = std::make_shared<fallback_draft>();
    return section(
               {
                   {"stale", period(draft->max_age), "Serves the last good response to the same GET, up to this age."},
                   {"force", flag(draft->force),
                    "With `stale`: also serves responses marked `no-store`, `no-cache` or `must-revalidate`."},
                   {"to", name_from("dependencies", names.dependencies, draft->other.to),
                    "Calls another dependency, if the request is safe to repeat."},
                   {"keep_credentials", flag(draft->other.keep_credentials),
                    "With `to`: forwards the caller's credentials."},
                   {"queue", name_from("queues", names.queues, draft->later.name),
                    "Queues the request for later delivery, if it is safe to repeat."},
                   {"respond", response_keys(draft->response), "Sends a fixed response."},
                   {"when", condition_keys(into.when, true),
                    "Uses this fallback only if all of these conditions match."},
               })
        .then([&into, draft](const input& from) { choose_action(from, *draft, into); });
}

binding fallback_list(route& into, const defined_names& names) {
    return either({word("false", [&into] { into.fails_fast = true; }),
                   list_of(into.fallbacks, [&names](fallback& item) { return fallback_keys(item, names); })});
}

binding name_list(std::string_view home, const std::vector<std::string>& names, std::vector<std::string>& into) {
    return list_of(into, [home, &names, &into](std::string& item) {
        return name_from(home, names, item).then([&into, &item](const input& from) {
            if (std::ranges::count(into, item) > 1) from.refuse(from.shown() + " is listed twice");
        });
    });
}

binding limit_list(route& into, const defined_names& names) {
    return name_list("limits", names.limits, into.limits).then([&into](const input& from) {
        if (into.limits.size() <= quota_request::max_charges) return;
        from.refuse(fmt::format("a route may have {} limits at most", quota_request::max_charges));
    });
}

binding method_list(std::vector<std::string>& into) {
    return list_of(into, method_name).by_default("any").then([&into](const input& from) {
        if (into.empty()) from.refuse("lists no method; leave the key out to match any");
    });
}

binding route_name(std::string& into) {
    return text(into).by_default("what it matches").then([&into](const input& from) {
        if (into.empty() || into.size() > 128 || printable(into) != into) {
            from.refuse("a route's name is 1 to 128 bytes of visible text, without quotes or backslashes");
        }
    });
}

binding cache_keys(std::optional<cache_settings>& into) {
    const auto given = std::make_shared<cache_settings>();
    const auto turn_on = [&into, given] { into = *given; };
    binding settings = section({
        {"max_bytes", size(given->max_bytes, std::uint64_t{64} * 1024), "The maximum memory for the route's cache."},
    });
    return either(
               {word("true", turn_on), word("false"), std::move(settings).then([turn_on](const input&) { turn_on(); })})
        .by_default("`false`");
}

binding ignored_header(std::string& into) {
    return header_name(into).then([&into](const input& from) {
        for (const char* credential : {"authorization", "cookie", "client-cert", "seawall-claims"}) {
            if (lower_case(into) == credential)
                from.refuse("identifies the caller, so ignoring it would show one caller's response to another");
        }
    });
}

binding own_retry_keys(route& into) {
    const auto given = std::make_shared<retry_options>(retry_options{.automatic = true});
    return retry_keys(*given, into.retry_statuses)
        .then([&into, given](const input&) { into.retry = *given; })
        .by_default("the dependency's");
}

void check_makes_no_call(const input& from) {
    for (const char* name :
         {"to", "queue", "fallback", "requires", "timeout", "idempotent", "stream", "cache", "collapse", "optional",
          "retry", "failure_statuses", "canary", "strip_prefix", "share_by"}) {
        if (from.has(name))
            from.found().add(from.path_of(name), literal(name) + " cannot go with `respond`, which makes no call");
    }
}

void check_destination(const input& from) {
    if (from.has("respond")) return check_makes_no_call(from);
    if (!from.has("queue")) {
        if (!from.has("to")) from.found().add(from.path_of("to"), "`to` is required, or else `queue` or `respond`");
        return;
    }
    for (const char* name : {"to", "fallback", "requires", "timeout", "idempotent", "stream", "cache", "collapse",
                             "optional", "retry", "failure_statuses", "canary"}) {
        if (from.has(name))
            from.found().add(from.path_of(name), literal(name) + " cannot go with `queue`, which makes no live call");
    }
}

}  // namespace

binding request_condition(condition& into) {
    return condition_keys(into, false);
}

binding response_keys(static_response& into) {
    return section({
                       {"status", status_code(into.status, 200), "The response's status."},
                       {"body", text(into.body), "The response's body. Put JSON in quotes."},
                       {"file", file_path(into.file), "Instead of `body`: a file with the body, of up to 128 KiB."},
                       {"headers", header_map(into.headers), "The response's headers."},
                   })
        .then([&into](const input& from) {
            const bool bodiless = into.status == 204 || into.status == 205 || into.status == 304;
            if (from.has("body") && from.has("file")) from.refuse("takes only one of `body` and `file`");
            if (bodiless && (!into.body.empty() || from.has("file")))
                from.refuse("an answer with this status cannot have a body");
        });
}

binding route_keys(route& into, const defined_names& names) {
    return section(
               {
                   {"prefix", path_prefix(into.prefix, into.segments),
                    "The path prefix to match, in whole segments; `*` matches any one segment. Required, except for "
                    "plain TCP."},
                   {"to", name_from("dependencies", names.dependencies, into.to),
                    "The dependency to call. Required without `queue` or `respond`."},
                   {"queue", name_from("queues", names.queues, into.queue),
                    "Instead of `to`: stores every request in this queue, to deliver later."},
                   {"respond", fixed_answer_keys(into.respond),
                    "Instead of `to`: sends a fixed response, such as a maintenance page."},
                   {"canary", canary_keys(into.canary, names),
                    "Sends a share of callers to a new version, and rolls it back if it is clearly worse."},
                   {"name", route_name(into.name), "Its name in status and metrics."},
                   {"listener", name_from("listen", names.listeners, into.listener),
                    "The listener that it serves. Required if there are several."},
                   {"host", host_pattern(into.host).by_default("any"),
                    "Matches only requests for this host. `*.example.com` is any host under that domain."},
                   {"match_headers", matched_headers(into.match_headers),
                    "Matches only requests with all of these headers. `*` matches any value."},
                   {"methods", method_list(into.methods), "Matches only these methods."},
                   {"strip_prefix", flag(into.strip_prefix), "Removes the prefix from the forwarded path."},
                   {"cors", cors_keys(into.cors),
                    "CORS: lets other sites' pages call this route, and read Seawall's own responses too."},
                   {"response_headers", response_header_keys(into.response_headers),
                    "Changes to the headers of every response."},
                   {"error_page", own_error_page_keys(into.error_page), "Replaces the top-level `error_page`."},
                   {"max_body", size(into.max_body).by_default("`inbound.max_body`"),
                    "The maximum size of a request body."},
                   {"timeout", period(into.timeout).by_default("the dependency's"),
                    "Replaces the dependency's total timeout. If it is longer, it is the attempt timeout too."},
                   {"retry", own_retry_keys(into), "Replaces the dependency's whole `retry`, and has its own budget."},
                   {"failure_statuses", failure_status_list(into.failure_statuses).by_default("the dependency's"),
                    "The statuses that count as failures."},
                   {"limits", limit_list(into, names),
                    "The rate limits that a request must pass. A refused request uses no quota in any of them."},
                   {"show_quota", flag(into.show_quota),
                    "Reports the remaining quota in `RateLimit`, on requests that pass its rate limits."},
                   {"cost", either({large_count(into.cost.units, 1), header_source(into.cost.header)}),
                    "How many units of quota a request uses."},
                   {"requires", name_list("dependencies", names.dependencies, into.required),
                    "Fails fast while one of these dependencies has an open breaker."},
                   {"priority", priority_word(into.priority),
                    "Under overload, `sheddable` is refused first and `critical` last."},
                   {"priorities", list_of(into.priorities, priority_rule_keys),
                    "Different priorities for some requests. The first match applies."},
                   {"optional", flag(into.optional), "Brownout: uses the fallback while the dependency is overloaded."},
                   {"share_by", caller_key(into.share_by),
                    "What identifies a caller, for the bulkhead's `share` and in an overload. With `global`, `share` "
                    "does not apply, and callers are identified by address and credential."},
                   {"idempotent", flag(into.idempotent).by_default("by method"),
                    "Whether its requests are safe to repeat."},
                   {"stream", flag(into.stream),
                    "Treats every response as a stream. Event streams are recognised without it."},
                   {"cache", cache_keys(into.cache), "Caches responses to GET, as their `Cache-Control` allows."},
                   {"collapse", flag(into.collapse), "Identical GETs that overlap in time share one call."},
                   {"keep_in_store", flag(into.keep_in_store).by_default("`true` with `store.cache`"),
                    "With `store.cache`: `false` keeps this route's `cache` and `stale` in memory only."},
                   {"ignore_headers", list_of(into.ignore_headers, ignored_header),
                    "More request headers to ignore when matching GETs for `stale`, `cache` and `collapse`."},
                   {"fallback", fallback_list(into, names),
                    "What to respond when the call fails. The first that can respond is used. `false` says that you "
                    "mean to fail fast."},
                   {"facts", fact_keys(into.facts),
                    "Facts about the route, for `seawall check` and `seawall simulate`."},
                   waiver_key(into.waivers),
                   {"auth",
                    choice(into.auth, {{"none", auth_mode::none},
                                       {"optional", auth_mode::optional},
                                       {"required", auth_mode::mandatory}}),
                    "Whether a token is ignored, verified if present, or required. If the route uses identity in any "
                    "way, `none` becomes `optional`."},
               })
        .then(check_destination);
}

}  // namespace seawall::config
