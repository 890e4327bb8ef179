// Which classifier judges an attempt: the call's own, else the pipeline's, else the default for the type.
// Not part of the API.
#pragma once

#include <exception>
#include <memory>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#include <seawall/attempt.hpp>
#include <seawall/classifier.hpp>
#include <seawall/classify.hpp>

namespace seawall::detail {

// As an expected or a StatusOr. That it holds a value does not say that the value is a good one.
template <class T>
concept wraps_value = (expected_like<T> || status_like<T>) && !carries_outcome<T> &&
                      requires(const T& held) { requires std::is_lvalue_reference_v<decltype(*held)>; };

// Its type leaves nothing for a classifier to find.
template <class T>
concept speaks_for_itself =
    std::same_as<T, storable<void>> || std::same_as<T, outcome> || carries_outcome<T> ||
    (may_hold_error_code<T> && !is_tuple<T>) || (expected_like<T> && std::is_void_v<typename T::value_type>) ||
    (status_like<T> && !wraps_value<T>);

// The outcome of an attempt that is not run, because nothing could judge what it returns.
inline constexpr outcome not_run{.verdict = verdict::neutral, .sent = false};
std::exception_ptr unjudged_error(std::string_view pipeline, const type_key& returned);

struct judging {
    // Null if the pipeline has none.
    static const classifier* classifier_of(const attempt& current) { return current.classifier_; }

    // The type that `shared` would have to take for this call, and does not. Null if all is well.
    template <class Returned, class Classifier>
    static const type_key* unjudged([[maybe_unused]] const classifier* shared) {
        if constexpr (!classifies<Classifier, Returned>) {
            if (shared != nullptr && !shared->returned_.empty() && !covers<Returned>(*shared)) return &key_of<Returned>;
        }
        return nullptr;
    }

    template <class Returned>
    static outcome returned(const Returned& value, const classifier& shared) {
        if (const auto* rule = rule_for(key_of<Returned>, shared)) {
            return (*rule)(static_cast<const void*>(std::addressof(value)));
        }
        if constexpr (requires { typename Returned::seawall_judges_as; }) {
            return returned<typename Returned::seawall_judges_as>(value, shared);
        }
        const outcome by_type = detail::classify_by_type(value);
        if constexpr (wraps_value<Returned>) {
            if (by_type.verdict == verdict::success) return returned(*value, shared);
        }
        return by_type;
    }

    static bool takes_thrown(const classifier* shared) { return shared != nullptr && shared->thrown_.function; }
    static outcome thrown(const std::exception& error, const classifier* shared) {
        return takes_thrown(shared) ? shared->thrown_(&error) : classify(error);
    }

    // For the events that follow.
    static void note_error(attempt& current, std::error_code error) { current.error_ = error; }

private:
    static const classifier::rule* rule_for(const type_key& type, const classifier& shared) {
        for (const classifier::rule& each : shared.returned_) {
            if (each.takes->is(type)) return &each;
        }
        return nullptr;
    }

    template <class Returned>
    static bool covers(const classifier& shared) {
        if constexpr (wraps_value<Returned>) {
            if (covers<std::remove_cvref_t<decltype(*std::declval<const Returned&>())>>(shared)) return true;
        }
        return speaks_for_itself<Returned> || rule_for(key_of<Returned>, shared) != nullptr;
    }
};

template <class Returned, class Classifier>
outcome classify_returned(Returned& returned, Classifier& own, [[maybe_unused]] const attempt& current) {
    require_finished_work<Returned>();
    require_usable_classifier<Classifier, Returned>();
    if constexpr (classifies<Classifier, Returned>) {
        return own(returned);
    } else {
        const classifier* shared = judging::classifier_of(current);
        return shared != nullptr ? judging::returned(returned, *shared) : detail::classify_by_type(returned);
    }
}

template <class Classifier>
outcome classify_thrown(std::exception& error, Classifier& own, [[maybe_unused]] const attempt& current) {
    if constexpr (classifies<Classifier, std::exception>) {
        return own(error);
    } else {
        return judging::thrown(error, judging::classifier_of(current));
    }
}

}  // namespace seawall::detail
