// The rules, and what one of them finds.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "proof/check/service_graph.hpp"

namespace seawall::check {

enum class grade { low = 1, medium, high };

struct rule {
    std::string_view name{};  // a promise: waivers and CI scripts hold it
    grade impact = grade::low;
    grade likelihood = grade::low;
    bool across_files = false;  // what it finds depends on which files are checked together

    int risk() const { return static_cast<int>(impact) * static_cast<int>(likelihood); }
};

namespace rules {
using enum grade;
inline constexpr rule unsafe_retry{"unsafe-retry", high, high};
inline constexpr rule unjittered_retry{"unjittered-retry", medium, medium};
inline constexpr rule unbudgeted_retry{"unbudgeted-retry", high, medium};
inline constexpr rule long_retry_wait{"long-retry-wait", medium, low};
inline constexpr rule retry_cannot_fit{"retry-cannot-fit", low, medium};
inline constexpr rule no_breaker{"no-breaker", high, medium};
inline constexpr rule breaker_cannot_trip{"breaker-cannot-trip", medium, medium};
// The drill's gate of this name shows the harm, and one waiver serves both.
inline constexpr rule broken_path{"broken-path", high, high};
inline constexpr rule shared_slots{"shared-slots", high, medium};
inline constexpr rule no_fallback{"no-fallback", medium, high};
inline constexpr rule dead_fallback{"dead-fallback", medium, medium};
inline constexpr rule fallback_cycle{"fallback-cycle", high, low};
inline constexpr rule unsafe_queue{"unsafe-queue", high, high};
inline constexpr rule queue_cannot_drain{"queue-cannot-drain", high, low};
inline constexpr rule no_limit{"no-limit", medium, medium};
inline constexpr rule open_proxy{"open-proxy", high, high};
inline constexpr rule secret_to_any_host{"secret-to-any-host", high, high};
inline constexpr rule no_alerts{"no-alerts", medium, high};
inline constexpr rule unused_waiver{"unused-waiver", low, low};
inline constexpr rule retries_multiply{"retries-multiply", high, medium, true};
inline constexpr rule inner_timeout{"inner-timeout", medium, medium, true};
inline constexpr rule over_capacity{"over-capacity", high, medium, true};
inline constexpr rule shared_dependency{"shared-dependency", high, low, true};
inline constexpr rule call_cycle{"call-cycle", high, medium, true};
inline constexpr rule sla_inversion{"sla-inversion", medium, high, true};

inline constexpr std::array all{
    &unsafe_retry,     &unjittered_retry,    &unbudgeted_retry, &long_retry_wait,   &retry_cannot_fit,
    &no_breaker,       &breaker_cannot_trip, &no_fallback,      &dead_fallback,     &fallback_cycle,
    &unsafe_queue,     &queue_cannot_drain,  &no_limit,         &no_alerts,         &unused_waiver,
    &retries_multiply, &inner_timeout,       &over_capacity,    &shared_dependency, &call_cycle,
    &sla_inversion,    &broken_path,         &shared_slots,     &open_proxy,        &secret_to_any_host};
}  // namespace rules

// A dependency, a route, a queue or a whole file: something that can hold a waiver.
struct subject {
    const service* home = nullptr;
    std::string path{};  // empty for the file
    const std::vector<config::waiver>* waivers = nullptr;
};

subject about(const service& home);
subject about(const link& call);
subject about(const service& home, const config::route& route);
subject about(const service& home, const config::queue_settings& queue);

struct finding {
    const check::rule* rule = nullptr;
    std::vector<subject> subjects{};  // it is reported at the first, and may be waived at any
    std::string key{};                // under the first subject, such as "retry.jitter"
    std::string consequence{};
    std::string fix{};
    std::optional<std::string> waived{};  // the reason

    const service& home() const { return *subjects.front().home; }
    std::string path() const;
    // That of the key, or else of the nearest key around it.
    config::position where() const;
};

using findings = std::vector<finding>;

// Every finding, waived or not, in the order of the files and their lines.
findings lint(const service_graph& services);

// The parts of `lint`.
void check_retries(const link& call, findings& found);
void check_breaker(const link& call, findings& found);
void check_spread(const link& call, findings& found);
void check_destinations(const link& call, findings& found);
void check_routes(const service& home, findings& found);
void check_queues(const service& home, findings& found);
void check_promises(const service& home, findings& found);
void check_calls(const service_graph& services, findings& found);

}  // namespace seawall::check
