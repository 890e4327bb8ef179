// What `try_call` returns: a value, or a failure that says why there is none.
#pragma once

#include <any>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <variant>

#include <seawall/options.hpp>
#include <seawall/outcome.hpp>

namespace seawall {

namespace detail {
class call_meter;
}

struct failure {
    seawall::reason reason = seawall::reason::failed;
    bool sent = true;      // false only when the dependency certainly did nothing
    bool retried = false;  // it was retried, or the budget refused to: an outer layer must not
    int attempts = 0;
    std::optional<duration> retry_after{};

    // What the last attempt left behind. It is kept whatever the reason, so a timeout hides no error.
    std::error_code error{};
    std::exception_ptr exception{};
    std::any payload{};  // read it through `returned`
    int status = 0;      // its outcome's, such as 503, if that failed the call

    std::shared_ptr<detail::call_meter> meter{};  // not part of the API: where a watched pipeline counts fallbacks

    // What the function returned, when that was a failure of type `Returned`. Otherwise null.
    template <class Returned>
    [[nodiscard]] Returned* returned() const {
        const auto* held = std::any_cast<std::shared_ptr<Returned>>(&payload);
        return held ? held->get() : nullptr;
    }

    [[nodiscard]] std::string message() const;
};

// Thrown when a guard ended a call: a refusal, a timeout or a cancellation.
class refused : public std::runtime_error {
public:
    refused(std::string_view source, seawall::failure why);

    [[nodiscard]] seawall::reason reason() const { return failure_.reason; }
    [[nodiscard]] const seawall::failure& failure() const { return failure_; }

private:
    seawall::failure failure_;
};

template <class Value, class Error>
class result;

namespace detail {

// Defined in the library, so that this header holds no `throw`.
[[noreturn]] void raise(const failure& why, std::string_view source = {});
[[noreturn]] void raise(const option_error& why);
[[noreturn]] void raise_misuse(const char* mistake);

void count_fallback(call_meter& meter);

template <class Error>
void note_fallback([[maybe_unused]] const Error& after) {
    if constexpr (std::is_same_v<Error, failure>) {
        if (after.meter) count_fallback(*after.meter);
    }
}

template <class T>
inline constexpr bool is_result = false;
template <class Value, class Error>
inline constexpr bool is_result<result<Value, Error>> = true;

template <class T>
using storable = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

}  // namespace detail

template <class Value, class Error = failure>
class [[nodiscard]] result {
    using stored = detail::storable<Value>;

public:
    using value_type = Value;

    result()
        requires std::is_void_v<Value>
    = default;
    result(stored value) : held_{std::in_place_index<0>, std::move(value)} {}
    result(Error error) : held_{std::in_place_index<1>, std::move(error)} {}

    [[nodiscard]] bool has_value() const { return held_.index() == 0; }
    explicit operator bool() const { return has_value(); }

    // These need a value, and `error` needs there to be none. Otherwise they throw std::logic_error.
    stored& operator*() & {
        require_value();
        return *std::get_if<0>(&held_);
    }
    const stored& operator*() const& {
        require_value();
        return *std::get_if<0>(&held_);
    }
    stored&& operator*() && { return std::move(**this); }
    stored* operator->() { return &**this; }
    const stored* operator->() const { return &**this; }
    [[nodiscard]] const Error& error() const {
        const Error* held = std::get_if<1>(&held_);
        if (!held) detail::raise_misuse("seawall::result::error() was called on a success: test the result first");
        return *held;
    }

    // Without a value, throws the function's own exception or error code, or else `refused`.
    const stored& value() const& {
        if (!has_value()) detail::raise(error());
        return **this;
    }
    Value value() && {
        if (!has_value()) detail::raise(error());
        return take();
    }

    stored value_or(const stored& fallback) const& { return falls_back() ? fallback : **this; }
    stored value_or(stored fallback) && { return falls_back() ? std::move(fallback) : std::move(**this); }

    // The fallback. A handler that gives a value ends the chain; one that gives a result may be followed by another.
    template <std::invocable<const Error&> Handler>
    auto or_else(Handler&& handler) && {
        using chained =
            std::conditional_t<detail::is_result<std::invoke_result_t<Handler, const Error&>>, result, Value>;
        if constexpr (std::is_same_v<chained, result>) {
            return !falls_back() ? std::move(*this) : result{std::invoke(std::forward<Handler>(handler), error())};
        } else {
            if (!falls_back()) return take();
            return static_cast<Value>(std::invoke(std::forward<Handler>(handler), error()));
        }
    }
    template <std::invocable<const Error&> Handler>
    auto or_else(Handler&& handler) const& {
        return result{*this}.or_else(std::forward<Handler>(handler));
    }

private:
    void require_value() const {
        if (!has_value()) detail::raise_misuse("the value of a failed seawall::result was read: test the result first");
    }

    [[nodiscard]] bool falls_back() const {
        if (has_value()) return false;
        detail::note_fallback(error());
        return true;
    }

    Value take() {
        if constexpr (!std::is_void_v<Value>) return std::move(**this);
    }

    std::variant<stored, Error> held_;
};

}  // namespace seawall
