// What drivers do with a function's return value, whatever its type. Not part of the API.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <seawall/attempt.hpp>
#include <seawall/detail/judging.hpp>
#include <seawall/result.hpp>

namespace seawall::detail {

// Fits a parameter that takes an attempt by value. It is only for programs that will not compile.
struct copied_attempt {
    operator attempt() const;
};

template <class Function, class... Arguments>
concept copies_attempt =
    !std::is_invocable_v<Function&, Arguments..., attempt&> && !std::is_invocable_v<Function&, Arguments...> &&
    requires(Function& function) { function(std::declval<Arguments>()..., copied_attempt{}); };

// One that copies its attempt gets as far as `invoke_attempt`, which says what is wrong.
template <class Function>
concept attempt_function =
    std::is_invocable_v<Function&, attempt&> || std::is_invocable_v<Function&> || copies_attempt<Function>;

// Calls `function` with the arguments, and with the attempt too if it takes one.
template <class Function, class... Arguments>
decltype(auto) invoke_attempt(Function& function, [[maybe_unused]] attempt& current, Arguments&&... arguments) {
    if constexpr (std::is_invocable_v<Function&, Arguments..., attempt&>) {
        return std::invoke(function, std::forward<Arguments>(arguments)..., current);
    } else if constexpr (copies_attempt<Function, Arguments...>) {
        static_assert(!copies_attempt<Function, Arguments...>,
                      "an attempt cannot be copied: the function must take it by reference, as seawall::attempt&");
        // With the right type, no second error follows.
        return function(std::forward<Arguments>(arguments)..., copied_attempt{});
    } else {
        return std::invoke(function, std::forward<Arguments>(arguments)...);
    }
}

template <class Function>
using returned_by = std::remove_cvref_t<decltype(invoke_attempt(std::declval<Function&>(), std::declval<attempt&>()))>;

template <class Stored, class Function>
void invoke_into(std::optional<Stored>& returned, Function& function, attempt& current) {
    if constexpr (std::is_void_v<returned_by<Function>>) {
        invoke_attempt(function, current);
        returned.emplace();
    } else {
        returned.emplace(invoke_attempt(function, current));
    }
}

template <class Returned>
struct unwrapped : std::conditional<error_code_like<Returned>, void, Returned> {};
template <expected_like Returned>
struct unwrapped<Returned> : std::type_identity<typename Returned::value_type> {};

// The value in `Returned`: an error code has none, and an expected-like value has its own.
template <class Returned>
using value_in = typename unwrapped<storable<Returned>>::type;

template <class Returned>
using result_for = result<std::conditional_t<std::is_void_v<Returned>, void, value_in<Returned>>>;

// Adds to `why` the error that the function returned.
template <class Returned>
failure explained(failure why, Returned&& returned) {
    if (const std::error_code error = detail::error_in(returned)) why.error = error;
    if constexpr (expected_like<Returned>) {
        using error_type = std::remove_cvref_t<decltype(returned.error())>;
        if constexpr (std::is_same_v<error_type, failure>) {
            if (!returned.has_value()) {
                if (why.reason == reason::failed) why.reason = returned.error().reason;
                why.error = returned.error().error;
                why.exception = returned.error().exception;
            }
        }
    }
    why.payload = std::make_shared<Returned>(std::forward<Returned>(returned));
    return why;
}

// A classifier may call an error a success, as "not found" is. It then spares the breaker, yet holds no value.
// A status is delivered whole, so it is its own value.
template <class Returned>
bool holds_value([[maybe_unused]] const Returned& returned) {
    if constexpr (carries_outcome<Returned> || error_code_like<Returned> || expected_like<Returned>) {
        return classify_by_type(returned).verdict == verdict::success;
    } else {
        return true;
    }
}

template <class Result, class Returned>
Result delivered(Returned&& returned) {
    if constexpr (std::is_void_v<typename Result::value_type>) {
        return Result{};
    } else if constexpr (expected_like<Returned>) {
        return Result{*std::forward<Returned>(returned)};
    } else {
        return Result{std::forward<Returned>(returned)};
    }
}

// GCC 12 loses track of whether an optional is engaged, and would warn in users' builds.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

// How `try_call` ends, whatever the driver. `returned` is what the last attempt returned, if it returned.
template <class Returned, class Driver>
result_for<Returned> result_of_call(const Driver& driver, std::optional<storable<Returned>>& returned) {
    if (!returned) return driver.why();
    if (!driver.delivered() || !holds_value(*returned)) return explained(driver.why(), std::move(*returned));
    return delivered<result_for<Returned>>(std::move(*returned));
}

template <class Driver, class Stored>
[[noreturn, gnu::noinline]] void raise_failure(const Driver& driver, std::optional<Stored>& returned) {
    raise(returned ? explained(driver.why(), std::move(*returned)) : driver.why(), driver.name());
}

// How `call` ends: it throws, unless `returned` is the function's own final result.
template <class Driver, class Stored>
void raise_unless_returned(const Driver& driver, std::optional<Stored>& returned) {
    if (!returned || !driver.ended_by_function()) raise_failure(driver, returned);
}

#pragma GCC diagnostic pop

// Equal values vote alike, where they can be hashed. Other types need a classifier that sets `vote`.
template <class Returned>
std::optional<std::uint64_t> vote_of(const Returned& returned) {
    if constexpr (expected_like<Returned> && requires { std::hash<typename Returned::value_type>{}(*returned); }) {
        if (!returned.has_value()) return std::nullopt;
        return std::hash<typename Returned::value_type>{}(*returned);
    } else if constexpr (expected_like<Returned> && std::is_void_v<value_in<Returned>>) {
        return returned.has_value() ? std::optional<std::uint64_t>{0} : std::nullopt;
    } else if constexpr (requires { std::hash<Returned>{}(returned); }) {
        return std::hash<Returned>{}(returned);
    } else {
        return std::nullopt;
    }
}

// An injected wrong result is an empty value of the right type.
template <class Returned>
void spoil(Returned& returned) {
    if constexpr (expected_like<Returned>) {
        if constexpr (!std::is_void_v<typename Returned::value_type>) {
            if (returned.has_value()) spoil(*returned);
        }
    } else if constexpr (!error_code_like<Returned> && std::is_default_constructible_v<Returned> &&
                         std::is_move_assignable_v<Returned>) {
        returned = Returned();
    }
}

// The error code that an event shows for `returned`. Empty if there is none.
template <class Returned>
std::error_code cause_in(const Returned& returned) {
    if constexpr (requires {
                      { returned.error() } -> std::same_as<const failure&>;
                      returned.has_value();
                  }) {
        return returned.has_value() ? std::error_code{} : returned.error().error;
    } else {
        return detail::error_in(returned);
    }
}

template <class T>
concept adapter_reply = std::same_as<decltype(T::request), sent_request>;

// Spoils the answer if a fault is injected, classifies it, and gives it a vote if the call needs one.
template <class Returned, class Classifier>
outcome judge_returned(Returned& returned, Classifier& classifier, attempt& current, bool spoiled, bool voting) {
    if (spoiled) spoil(returned);
    outcome how = classify_returned(returned, classifier, current);
    if (how.verdict != verdict::success || how.retry) judging::note_error(current, cause_in(returned));
    if constexpr (adapter_reply<Returned>) {
        if (!how.sent) returned.request.take_back(current);
    }
    if (voting && !how.vote) how.vote = vote_of(returned);
    return how;
}

}  // namespace seawall::detail
