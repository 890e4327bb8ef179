// How the standalone tools hold users' functions and values, so that their logic needs no template.
// Not part of the API.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include <seawall/detail/returned.hpp>

namespace seawall::detail {

using box = std::shared_ptr<void>;

// The failure of a function that ran once, under no guard.
failure own_failure(const outcome& how);

// Calls `function` with the arguments, and with the attempt too if it takes one. It may throw.
template <class Function, class... Arguments>
auto invoke_for_result(Function& function, attempt& current, Arguments&... arguments) {
    const auto bound = [&]() -> decltype(auto) { return detail::invoke_attempt(function, current, arguments...); };
    using returned_type = returned_by<decltype(bound)>;
    using answer = result_for<returned_type>;
    require_finished_work<storable<returned_type>>();
    if constexpr (std::is_void_v<returned_type>) {
        bound();
        return answer{};
    } else if constexpr (std::is_same_v<returned_type, answer>) {
        return bound();
    } else {
        returned_type returned = bound();
        const outcome how = classify_by_type(returned);
        if (how.verdict != verdict::success) return answer{explained(own_failure(how), std::move(returned))};
        return delivered<answer>(std::move(returned));
    }
}

// Lets std::function hold a function that cannot be copied.
template <class Function>
std::shared_ptr<Function> owned(Function function) {
    return std::make_shared<Function>(std::move(function));
}

template <class Value, class Given>
result<box> boxed(result<Given> answer) {
    if (!answer) return answer.error();
    return box{std::make_shared<Value>(*std::move(answer))};
}

template <class Value>
Value& unboxed(const box& held) {
    return *static_cast<Value*>(held.get());
}

template <class Given>
result<void> without_value(const result<Given>& answer) {
    if (!answer) return answer.error();
    return {};
}

// Any function that takes `attempt&` or nothing, and that fails in any of the ways that a pipeline knows.
class action {
public:
    action() = default;

    template <attempt_function Function>
    action(Function function)
        : run_{[held = owned(std::move(function))](attempt& current) {
              return without_value(invoke_for_result(*held, current));
          }} {}

    explicit operator bool() const { return static_cast<bool>(run_); }
    [[nodiscard]] result<void> run(attempt& current) const { return run_(current); }

private:
    std::function<result<void>(attempt&)> run_;
};

}  // namespace seawall::detail
