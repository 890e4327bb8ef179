// What the type of a returned value says: how it shows an error, or that its work is not done yet. Not part of the API.
#pragma once

#include <chrono>
#include <concepts>
#include <system_error>
#include <tuple>
#include <type_traits>
#include <utility>

#include <seawall/outcome.hpp>

namespace seawall::detail {

template <class T>
concept value_or_error = requires(const T& held) {
    { held.has_value() } -> std::convertible_to<bool>;
    held.error();
};

template <class T>
concept expected_like = value_or_error<T> && requires { typename T::value_type; };

// Boost's error code counts too, as it converts to the standard one.
template <class T>
concept error_code_like = std::convertible_to<const T&, std::error_code>;

// As std::errc, and the enums of Boost and Asio.
template <class T>
concept error_enum = std::is_enum_v<T> && requires(T value) {
    { make_error_code(value) } -> std::convertible_to<std::error_code>;
};

// A date, and a Protobuf message with a field of that name, have `ok` too.
template <class T>
concept plain_value = std::convertible_to<const T&, std::chrono::sys_days> || requires { T::default_instance(); };

// As the Status and StatusOr of Abseil, gRPC, Arrow and RocksDB.
template <class T>
concept status_like = !plain_value<T> && requires(const T& held) {
    { held.ok() } -> std::convertible_to<bool>;
};

// As the adapters' replies do.
template <class T>
concept carries_outcome = std::same_as<decltype(T::outcome), outcome>;

template <class T>
inline constexpr bool is_tuple = false;
template <class... Parts>
inline constexpr bool is_tuple<std::tuple<Parts...>> = true;
template <class First, class Second>
inline constexpr bool is_tuple<std::pair<First, Second>> = true;

// The error code that `held` is or contains. Empty if there is none.
template <class T>
std::error_code error_in([[maybe_unused]] const T& held) {
    if constexpr (error_code_like<T>) {
        return held;
    } else if constexpr (error_enum<T>) {
        return make_error_code(held);
    } else if constexpr (std::convertible_to<const T&, std::error_condition>) {
        const std::error_condition condition = held;
        return {condition.value(), condition.category()};
    } else if constexpr (value_or_error<T>) {
        return held.has_value() ? std::error_code{} : detail::error_in(held.error());
    } else if constexpr (is_tuple<T>) {
        std::error_code first;
        std::apply([&](const auto&... part) { (void)(... || (first = detail::error_in(part))); }, held);
        return first;
    } else {
        return {};
    }
}

// Whether it may be one of the above, so that a plain value costs nothing to classify.
template <class T>
concept may_hold_error_code =
    error_code_like<T> || error_enum<T> || std::convertible_to<const T&, std::error_condition> || is_tuple<T>;

template <class T>
concept future_like = requires(T held) {
    held.wait();
    std::move(held).get();
};

// <seawall/asio.hpp> adds Asio's deferred operations.
template <class T>
inline constexpr bool is_deferred_operation = false;

template <class T>
concept awaitable_like = is_deferred_operation<T> || requires(T held) { held.await_ready(); } ||
                         requires(T held) { std::move(held).operator co_await(); } ||
                         requires(T held) { operator co_await(std::move(held)); } ||
                         requires { typename T::promise_type; } || requires { typename T::sender_concept; };

// Such a function returns before its work is done, so every call would pass for an instant success.
template <class Returned>
constexpr void require_finished_work() {
    static_assert(!awaitable_like<Returned>,
                  "the function returns an awaitable, whose work would run unguarded: use seawall::async_call or "
                  "seawall::async_try_call from <seawall/asio.hpp>, and co_await all work inside the function. "
                  "Without Asio, use seawall::async_pipeline from <seawall/async.hpp>");
    static_assert(!future_like<Returned> || awaitable_like<Returned>,
                  "the function returns a future, whose work would run unguarded: call get() inside the function, and "
                  "use seawall::thread_pool::call to leave at the timeout, or use seawall::async_pipeline from "
                  "<seawall/async.hpp>");
    if constexpr (expected_like<Returned>) {
        if constexpr (!std::is_void_v<typename Returned::value_type>) {
            require_finished_work<typename Returned::value_type>();
        }
    }
}

}  // namespace seawall::detail
