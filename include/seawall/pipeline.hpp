// A pipeline guards the calls to one dependency: timeouts, retry, breaker, bulkhead and the rest, in a fixed order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <seawall/attempt.hpp>
#include <seawall/breaker.hpp>
#include <seawall/bulkhead.hpp>
#include <seawall/classifier.hpp>
#include <seawall/classify.hpp>
#include <seawall/clock.hpp>
#include <seawall/detail/blocking_call.hpp>
#include <seawall/event.hpp>
#include <seawall/options.hpp>
#include <seawall/result.hpp>
#include <seawall/retry.hpp>
#include <seawall/tracing.hpp>

namespace seawall {

namespace detail {
class shared_pace;
class watch_board;
}  // namespace detail

// What a pipeline takes from the world around it.
struct environment {
    time_source* clock = nullptr;         // the steady clock by default
    std::optional<std::uint64_t> seed{};  // random by default, so that replicas do not retry in step
    listener on_event{};
    seawall::tracer tracer{};
    // Judges every call that has no classifier of its own. A call that returns a type which it does not take, and
    // which cannot show a failure by itself, is not run: it fails with std::logic_error.
    seawall::classifier classifier{};
    std::shared_ptr<detail::watch_board> board{};  // not part of the API: how a registry reaches a monitor
};

struct endpoint_status {
    std::string address{};
    int in_flight = 0;
    std::optional<duration> ejected_for{};  // how much longer
    std::uint64_t attempts = 0;
    std::uint64_t failures = 0;
    bool drained = false;
    bool healthy = true;
    double weight = 1;     // of its full share; less during a slow start
    bool avoided = false;  // it gets little traffic, because it is much slower or fails more than the others
    int listed_weight = 1;
};

struct listed_endpoint {
    std::string address{};
    bool healthy = true;
    int weight = 1;  // it is held to the range from 1 to `max_weight`
};

struct pipeline_status {
    breaker_status breaker{};
    bulkhead_status bulkhead{};
    budget_status budget{};
    std::vector<endpoint_status> endpoints{};
    duration attempt_timeout{};  // as adapted, if it adapts
    double throttled_share = 0;
    bool injecting_faults = false;
    seawall::counters counters{};
    std::optional<duration> cooling_down_for{};  // how much longer
};

// GCC 12 loses track of whether an optional is engaged, and would warn in users' builds.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// Thread-safe and long-lived. It is a handle: copies share one state. Calls that have begun outlive it safely.
class pipeline {
public:
    // Throws invalid_options.
    explicit pipeline(std::string name, const pipeline_options& options = {}, environment around = {});
    static result<pipeline, option_error> create(std::string name, const pipeline_options& options = {},
                                                 environment around = {});

    // Runs `function`, which takes `attempt&` or nothing, on this thread. Returns what it last returned, or throws
    // what it last threw, or throws `refused`. A call made inside another inherits its deadline and cancellation.
    template <class Function, class Classifier = detail::no_classifier>
    auto call(const call_options& options, Function&& function, Classifier&& classifier = {}) const {
        detail::blocking_call driver{*this, options};
        std::optional<detail::storable<detail::returned_by<Function>>> returned;
        driver.run(function, classifier, returned);
        detail::raise_unless_returned(driver, returned);
        if constexpr (!std::is_void_v<detail::returned_by<Function>>) return std::move(*returned);
    }

    // As `call`, but every failure comes back as a value.
    template <class Function, class Classifier = detail::no_classifier>
    auto try_call(const call_options& options, Function&& function, Classifier&& classifier = {}) const
        -> detail::result_for<detail::returned_by<Function>> {
        detail::blocking_call driver{*this, options};
        std::optional<detail::storable<detail::returned_by<Function>>> returned;
        driver.run(function, classifier, returned);
        return detail::result_of_call<detail::returned_by<Function>>(driver, returned);
    }

    // Without options, a call is repeated only if an adapter says that nothing was sent.
    template <class Function>
    auto call(Function&& function) const {
        return call(call_options{}, function);
    }
    template <class Function>
    auto try_call(Function&& function) const {
        return try_call(call_options{}, function);
    }

    // Keeps all state: an open breaker stays open, and calls in flight go on. Throws invalid_options.
    void reconfigure(const pipeline_options& options) const;

    // Switches the options' `faults`, until they are next changed.
    void inject_faults(toggle state) const;

    // A drained endpoint gets no new attempts. False, and nothing changes, if there is no such endpoint or if too few
    // would be left for a call.
    [[nodiscard]] bool drain_endpoint(std::string_view address, toggle state) const;

    // For a list that is discovered or checked. From now on it replaces the options' `endpoints`, and a call is refused
    // while none is healthy. An endpoint that stays keeps its record. Of a repeated address, the first counts.
    void set_endpoints(const std::vector<listed_endpoint>& listed) const;

    // With the option `cool_down`: refuses calls until then, as a 429 would have. It never shortens a cool-down.
    void cool_down_until(instant until) const;
    // The end of the last cool-down, which may be past.
    [[nodiscard]] instant cool_down_end() const;

    // Makes `rate` hold across processes. The first that is given stays.
    void share_pace(std::shared_ptr<detail::shared_pace> with) const;

    // Whether the dependency is turning work away, so that optional work is best skipped.
    [[nodiscard]] bool overloaded() const;

    [[nodiscard]] const std::string& name() const;
    [[nodiscard]] pipeline_options options() const;
    [[nodiscard]] pipeline_status status() const;
    [[nodiscard]] seawall::breaker& breaker() const;
    [[nodiscard]] time_source& clock() const;

private:
    friend class execution;
    friend class registry;
    friend class detail::blocking_call;
    friend class detail::call_meter;
    friend class detail::overlapping_call;
    friend struct detail::shortcut;
    std::shared_ptr<detail::pipeline_state> state_;
};

#pragma GCC diagnostic pop

}  // namespace seawall
