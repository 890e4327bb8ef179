// How what a function returns or throws becomes an outcome, unless the call or its pipeline has a classifier.
// A classifier is callable with what the function returns, with `const std::exception&`, or both.
#pragma once

#include <exception>
#include <optional>
#include <system_error>

#include <seawall/detail/classifier_check.hpp>
#include <seawall/detail/shapes.hpp>
#include <seawall/outcome.hpp>
#include <seawall/result.hpp>

namespace seawall {

// An error is a failure worth retrying. It counts as sent, whatever its code.
outcome classify(std::error_code error);
outcome classify(const std::exception& error);

// An inner pipeline's failure. Its local refusals say nothing of the outer dependency, and are not retried.
outcome classify(const failure& error);

// The table for HTTP statuses, as the sidecar and the curl adapter have it. A 404 is a good answer.
// `retry_after` is the response's Retry-After. A status below 100, as clients give for no response, is a failure.
constexpr outcome classify_http(int status, std::optional<duration> retry_after = {}) {
    outcome how;
    if (status == 408) {
        how = {.verdict = verdict::neutral, .retry = true};
    } else if (status == 429) {
        how = outcome::rate_limited();
    } else if (status == 503) {
        how = outcome::unavailable();
    } else if (status == 502 || status == 504 || status < 100) {
        how = outcome::transient_failure();
    } else if (status >= 500) {
        how = outcome::permanent_failure();
    }
    if (how.verdict != verdict::success) how.retry_after = retry_after;
    how.status = status;
    return how;
}

namespace detail {

inline constexpr outcome plain_failure = outcome::transient_failure();

template <class Returned>
outcome classify_by_type(const Returned& returned) {
    if constexpr (std::same_as<Returned, outcome>) {
        return returned;
    } else if constexpr (carries_outcome<Returned>) {
        return returned.outcome;
    } else if constexpr (may_hold_error_code<Returned>) {
        return classify(detail::error_in(returned));
    } else if constexpr (value_or_error<Returned>) {
        if (returned.has_value()) return {};
        outcome how;
        if constexpr (requires { seawall::classify(returned.error()); }) {
            how = seawall::classify(returned.error());
        } else {
            how = classify(detail::error_in(returned));
        }
        return how.verdict != verdict::success ? how : plain_failure;
    } else if constexpr (status_like<Returned>) {
        return returned.ok() ? outcome{} : plain_failure;
    } else {
        return {};
    }
}

}  // namespace detail
}  // namespace seawall
