// What a failure is, said once for all of a pipeline's calls. See `environment::classifier`.
#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include <seawall/detail/shapes.hpp>
#include <seawall/outcome.hpp>

namespace seawall {
namespace detail {

// Its address tells types apart without RTTI. A shared library may have its own copy, which `info` still matches.
struct type_key {
    const char* signature;  // of a function, with the type's name in it
    const std::type_info* info;

    [[nodiscard]] bool is(const type_key& other) const {
        return this == &other || (info != nullptr && other.info != nullptr && *info == *other.info);
    }
};

template <class T>
constexpr type_key make_type_key() {
#if defined(__cpp_rtti)
    return {__PRETTY_FUNCTION__, &typeid(T)};
#else
    return {__PRETTY_FUNCTION__, nullptr};
#endif
}

template <class T>
inline constexpr type_key key_of = make_type_key<T>();

template <class Answer, class Parameter>
std::remove_cvref_t<Parameter> parameter_in(const std::function<Answer(Parameter)>&);

template <class Function>
using parameter_of = decltype(detail::parameter_in(std::function{std::declval<Function>()}));

template <class Function>
concept names_one_parameter = requires { typename parameter_of<Function>; };

struct judging;

}  // namespace detail

// Functions that give an outcome: one for each type that the calls return, and one for `const std::exception&`.
// Any thread may call them, several at once. Copies share them.
class classifier {
public:
    classifier() = default;

    template <class... Functions>
        requires(sizeof...(Functions) > 0 && (!std::same_as<Functions, classifier> && ...))
    classifier(Functions... functions) {
        if constexpr ((detail::names_one_parameter<Functions> && ...)) {
            static_assert(((times_in<detail::parameter_of<Functions>, detail::parameter_of<Functions>...> == 1) && ...),
                          "two functions of the classifier take the same type, so one would be ignored");
            (add<detail::parameter_of<Functions>>(std::move(functions)), ...);
        } else {
            static_assert(sizeof...(Functions) == 0,
                          "a pipeline's classifier must name the type of its one parameter: no auto and no overloads. "
                          "For several types, list a function for each: {.classifier = {first, second}}");
        }
    }

    explicit operator bool() const { return thrown_.function || !returned_.empty(); }

private:
    friend struct detail::judging;

    struct rule {
        outcome operator()(const void* subject) const { return run(function.get(), subject); }

        const detail::type_key* takes = nullptr;
        std::shared_ptr<const void> function{};
        outcome (*run)(const void* function, const void* subject) = nullptr;
    };

    template <class One, class... All>
    static constexpr int times_in = (int{std::is_same_v<One, All>} + ...);

    template <class Subject, class Function>
    void add(Function function) {
        constexpr bool is_thrown = std::is_same_v<Subject, std::exception>;
        constexpr bool usable = std::is_invocable_r_v<outcome, const Function&, const Subject&>;
        static_assert(usable,
                      "a pipeline's classifier takes a const reference, is not mutable, and gives a seawall::outcome. "
                      "Wrap a predicate in seawall::fails_if");
        constexpr bool reachable = is_thrown || !std::is_base_of_v<std::exception, Subject>;
        static_assert(reachable,
                      "the classifier would be ignored: take const std::exception&, and dynamic_cast it to the "
                      "derived class");
        if constexpr (usable && reachable) {
            (is_thrown ? thrown_ : returned_.emplace_back()) =
                rule{&detail::key_of<Subject>, std::make_shared<Function>(std::move(function)),
                     [](const void* held, const void* subject) -> outcome {
                         return (*static_cast<const Function*>(held))(*static_cast<const Subject*>(subject));
                     }};
        }
    }

    std::vector<rule> returned_;
    rule thrown_;
};

// Makes a classifier of a predicate: true is a failure worth retrying, and false is a success.
// What an adapter's reply says of a failure stands either way, since it knows more.
template <class Predicate>
auto fails_if(Predicate is_failure) {
    static_assert(detail::names_one_parameter<Predicate>,
                  "the predicate must name the type of its one parameter: no auto and no overloads");
    if constexpr (detail::names_one_parameter<Predicate>) {
        using subject = detail::parameter_of<Predicate>;
        return [is_failure = std::move(is_failure)](const subject& judged) -> outcome {
            if constexpr (detail::carries_outcome<subject>) {
                if (judged.outcome.verdict != verdict::success) return judged.outcome;
            }
            return is_failure(judged) ? outcome::transient_failure() : outcome::success();
        };
    } else {
        return classifier{};
    }
}

}  // namespace seawall
