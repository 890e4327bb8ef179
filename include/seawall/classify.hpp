// How what a function returns or throws becomes an outcome, unless the caller gives a classifier.
// A classifier is callable with what the function returns, with `const std::exception&`, or both.
#pragma once

#include <concepts>
#include <exception>
#include <system_error>
#include <type_traits>

#include <seawall/outcome.hpp>
#include <seawall/result.hpp>

namespace seawall {

// An error is a failure worth retrying. A refused connection also means that nothing was sent.
outcome classify(std::error_code error);
outcome classify(const std::exception& error);

// An inner pipeline's failure. Its local refusals say nothing of the outer dependency, and are not retried.
outcome classify(const failure& error);

namespace detail {

inline constexpr outcome plain_failure{.verdict = verdict::failure, .retry = true};

struct no_classifier {};

template <class T>
concept expected_like = requires(const T& held) {
    typename T::value_type;
    { held.has_value() } -> std::convertible_to<bool>;
    held.error();
};

// Boost's error code counts too, as it converts to the standard one.
template <class T>
concept error_code_like = std::convertible_to<const T&, std::error_code>;

// As the adapters' replies do.
template <class T>
concept carries_outcome = std::same_as<decltype(T::outcome), outcome>;

template <class Returned>
outcome classify_by_type(const Returned& returned) {
    if constexpr (carries_outcome<Returned>) {
        return returned.outcome;
    } else if constexpr (error_code_like<Returned>) {
        return classify(static_cast<std::error_code>(returned));
    } else if constexpr (expected_like<Returned>) {
        if (returned.has_value()) return {};
        if constexpr (requires { seawall::classify(returned.error()); }) {
            const outcome how = seawall::classify(returned.error());
            if (how.verdict != verdict::success) return how;
        }
        return plain_failure;
    } else {
        return {};
    }
}

template <class Returned, class Classifier>
outcome classify_returned(const Returned& returned, Classifier& classifier) {
    if constexpr (std::is_invocable_r_v<outcome, Classifier&, const Returned&>) {
        return classifier(returned);
    } else {
        static_assert(std::is_same_v<std::remove_cv_t<Classifier>, no_classifier> ||
                          std::is_invocable_r_v<outcome, Classifier&, const std::exception&>,
                      "a classifier takes what the function returns, or const std::exception&, and gives an outcome");
        return classify_by_type(returned);
    }
}

template <class Classifier>
outcome classify_thrown(const std::exception& error, Classifier& classifier) {
    if constexpr (std::is_invocable_r_v<outcome, Classifier&, const std::exception&>) {
        return classifier(error);
    } else {
        return classify(error);
    }
}

}  // namespace detail
}  // namespace seawall
