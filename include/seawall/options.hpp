// The options of every guard. Names and defaults match the policy file; shares are fractions, so 0.2 is 20%.
// The order of members is part of the API, because designated initialisers must follow it.
//
// A pipeline's retry, breaker and ejection are automatic until you write them. `.retry = {.attempts = 3}` gives the
// fixed rule, and so does changing any member afterwards.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <seawall/time.hpp>

namespace seawall {

class bulkhead;

// A type of its own, so that `.breaker = {false}` does not compile and quietly set a number.
enum class toggle { off, on };
inline constexpr toggle off = toggle::off;
inline constexpr toggle on = toggle::on;

// Sets the attempt timeout from observed latency. The fixed `attempt` timeout is its ceiling.
struct adaptive_timeout_options {
    std::optional<double> percentile{};  // such as 0.999; none keeps the timeout fixed
    duration padding = std::chrono::milliseconds{100};
    duration floor = std::chrono::milliseconds{100};

    bool operator==(const adaptive_timeout_options&) const = default;
};

struct timeout_options {
    duration attempt = std::chrono::seconds{60};
    // Waits and retries included. Unless it is given, it leaves room for one whole attempt.
    duration total = attempt > std::chrono::seconds{60} ? attempt : std::chrono::seconds{60};
    adaptive_timeout_options adaptive{};

    bool operator==(const timeout_options&) const = default;
};

enum class jitter { full, equal, decorrelated, none };

// Takes the number of a retry, counted from 1, and gives the delay before it as any std::chrono::duration.
// Any thread may call it, several at once. Only copies are equal.
class backoff_function {
public:
    // Floating, so that no answer overflows before it is capped.
    using delay = std::chrono::duration<double, std::nano>;

    backoff_function() = default;
    template <class Function>
        requires std::is_invocable_r_v<delay, const Function&, int>
    backoff_function(Function function) : held_{std::make_shared<std::function<delay(int)>>(std::move(function))} {}

    explicit operator bool() const { return held_ != nullptr; }
    delay operator()(int retry) const { return (*held_)(retry); }
    bool operator==(const backoff_function&) const = default;

private:
    std::shared_ptr<const std::function<delay(int)>> held_;
};

struct retry_options {
    toggle enabled = on;
    int attempts = 3;                                  // the first included
    duration backoff = std::chrono::milliseconds{50};  // doubles each time
    std::vector<duration> delays{};                    // exact delays instead of `backoff`; the last one repeats
    duration max_backoff = std::chrono::seconds{30};
    seawall::jitter jitter = seawall::jitter::full;
    std::optional<double> budget = 0.2;  // of the calls in the last 10 s; none lifts the budget
    int budget_floor = 10;               // further retries per 10 s
    bool automatic = false;
    // Exact delays instead of `backoff`, up to `max_backoff`. If it throws, or gives a negative delay, `backoff` holds.
    seawall::backoff_function backoff_function{};

    [[nodiscard]] bool is_auto() const { return *this == retry_options{.automatic = true}; }
    bool operator==(const retry_options&) const = default;
};

struct slow_call_options {
    std::optional<duration> over{};  // none: slowness alone never opens the breaker
    double rate = 0.8;

    bool operator==(const slow_call_options&) const = default;
};

struct breaker_options {
    toggle enabled = on;
    std::optional<double> failure_rate{};                           // 0.5, unless `failures` is given alone
    std::variant<duration, int> window = std::chrono::seconds{10};  // a time, or a count of calls
    int min_calls = 20;
    std::optional<int> failures{};  // calls in a row
    slow_call_options slow{};
    duration open_for = std::chrono::seconds{10};
    int probes = 1;
    duration ramp{};                          // traffic returns over this long after closing
    std::optional<duration> probe_timeout{};  // 30 s alone; in a pipeline, its total timeout
    bool automatic = false;

    [[nodiscard]] bool is_auto() const { return *this == breaker_options{.automatic = true}; }
    bool operator==(const breaker_options&) const = default;
};

// Limits calls only while the dependency has a backlog. The policy file's `auto`.
enum class adaptive_concurrency { adaptive };
inline constexpr adaptive_concurrency adaptive = adaptive_concurrency::adaptive;

struct bulkhead_options {
    toggle enabled = on;
    std::variant<int, adaptive_concurrency> concurrent = adaptive;
    std::optional<int> queue{};          // see `queue_size`
    std::optional<duration> wait{};      // see `longest_wait`
    std::shared_ptr<bulkhead> within{};  // a ceiling shared with other dependencies
    double share = 1;                    // of the slots, and of the queue, that the calls of one key may hold

    [[nodiscard]] bool is_auto() const { return enabled == on && !std::holds_alternative<int>(concurrent); }
    [[nodiscard]] int queue_size() const { return queue.value_or(is_auto() ? 10'000 : 1024); }
    [[nodiscard]] duration longest_wait() const { return wait.value_or(std::chrono::seconds{is_auto() ? 60 : 1}); }
    bool operator==(const bulkhead_options&) const = default;
};

struct rate {
    std::int64_t count = 0;
    duration per = std::chrono::seconds{1};

    bool operator==(const rate&) const = default;
};

struct throttle_options {
    toggle enabled = off;

    bool operator==(const throttle_options&) const = default;
};

// Off until `after` or `percentile` is given. With both, `after` is the shortest delay.
struct hedge_options {
    std::optional<duration> after{};
    std::optional<double> percentile{};
    int attempts = 2;  // the first included

    bool operator==(const hedge_options&) const = default;
};

// `hash` goes by a call's `affinity`. A call without one goes to the least loaded.
enum class balance { least_loaded, round_robin, failover, hash };

inline constexpr int max_weight = 65535;

struct eject_options {
    toggle enabled = on;
    int failures = 5;  // attempts in a row
    duration out_for = std::chrono::seconds{10};
    double at_most = 0.5;  // of the endpoints
    bool automatic = false;

    [[nodiscard]] bool is_auto() const { return *this == eject_options{.automatic = true}; }
    bool operator==(const eject_options&) const = default;
};

struct latency_fault_options {
    double share = 0;
    duration delay{};

    bool operator==(const latency_fault_options&) const = default;
};

// Faults to inject into attempts. They act only while `enabled`, which pipeline::inject_faults switches.
struct fault_options {
    toggle enabled = off;
    latency_fault_options latency{};
    double errors = 0;
    double wrong_results = 0;

    bool operator==(const fault_options&) const = default;
};

// A dependency that asks for longer is tried again after this.
inline constexpr duration longest_cool_down = std::chrono::minutes{5};

struct pipeline_options {
    timeout_options timeout{};
    retry_options retry{.automatic = true};
    breaker_options breaker{.automatic = true};
    bulkhead_options bulkhead{};
    seawall::rate rate{};  // spaces attempts evenly; a count of 0 does not
    throttle_options throttle{};
    hedge_options hedge{};
    int quorum = 0;                        // above 0: ask every endpoint, and this many must agree
    std::vector<std::string> endpoints{};  // any text; each attempt is told which one to use
    seawall::balance balance = seawall::balance::least_loaded;
    eject_options eject{.automatic = true};
    fault_options faults{};
    duration slow_start{};       // a new or returning endpoint gets its full share over this long
    std::vector<int> weights{};  // of the `endpoints`, in their order. One that has none weighs 1
    toggle cool_down = off;      // a 429's Retry-After holds back later calls too

    bool operator==(const pipeline_options&) const = default;
};

enum class limit_algorithm { token_bucket, fixed_window, sliding_window };

struct limiter_options {
    seawall::rate rate{};
    limit_algorithm algorithm = limit_algorithm::token_bucket;
    std::optional<std::int64_t> burst{};  // token bucket only; the rate's count by default
    int queue = 0;                        // callers per key who may wait
    std::optional<duration> wait{};       // the rate's period by default
    std::int64_t max_keys = 1'000'000;    // past this, new keys share one bucket

    bool operator==(const limiter_options&) const = default;
};

struct option_error {
    std::string option;   // its path, such as "retry.attempts"
    std::string problem;  // such as "must be at least 1"

    [[nodiscard]] std::string message() const { return option + ' ' + problem; }
};

// Thrown by constructors and by `reconfigure`, which then change nothing.
class invalid_options : public std::invalid_argument {
public:
    explicit invalid_options(const option_error& error) : std::invalid_argument{error.message()} {}
};

// Each gives the first fault that it finds.
std::optional<option_error> validate(const pipeline_options& options);
std::optional<option_error> validate(const retry_options& options);
std::optional<option_error> validate(const breaker_options& options);
std::optional<option_error> validate(const bulkhead_options& options);
std::optional<option_error> validate(const limiter_options& options);

}  // namespace seawall
