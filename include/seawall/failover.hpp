// Failover: asks alternatives in order, each through a pipeline of its own, until one answers.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include <seawall/pipeline.hpp>

namespace seawall {

namespace detail {

// Adds an alternative's failure to those before it. True if the next alternative may be asked.
// `last`, its last outcome, tells an error that is the dependency's answer from one that is its failure.
bool may_fail_over(std::optional<failure>& so_far, const failure& latest, const std::optional<outcome>& last,
                   const call_options& call);

}  // namespace detail

// Thread-safe. It shares the pipelines' state, so each alternative keeps its own breaker, bulkhead and budget.
class failover {
public:
    // Throws invalid_options if there are none.
    explicit failover(std::vector<pipeline> alternatives);

    // `function` takes the alternative's index, and optionally `attempt&`. The next alternative is asked only if
    // the call is idempotent or nothing was sent: another dependency does not know this one's idempotency keys.
    template <class Function, class Classifier = detail::no_classifier>
    auto try_call(const call_options& options, Function&& function, Classifier&& classifier = {}) const {
        std::size_t which = 0;
        const auto ask = [&](attempt& current) -> decltype(auto) {
            return detail::invoke_attempt(function, current, std::size_t{which});
        };
        using returned_type = detail::returned_by<decltype(ask)>;

        std::optional<failure> so_far;
        // A copy, in case the failover is destroyed or assigned to meanwhile.
        for (const auto alternatives = alternatives_; which < alternatives->size(); ++which) {
            std::optional<outcome> last;
            auto answer = [&] {
                detail::blocking_call driver{(*alternatives)[which], options};
                std::optional<detail::storable<returned_type>> returned;
                driver.run(ask, classifier, returned, [&last](const outcome& how) { last = how; });
                return detail::result_of_call<returned_type>(driver, returned);
            }();
            if (answer) return answer;
            if (!detail::may_fail_over(so_far, answer.error(), last, options)) break;
            if (which + 1 < alternatives->size()) detail::note_fallback(answer.error());
        }
        return detail::result_for<returned_type>{std::move(*so_far)};
    }

    template <class Function>
    auto try_call(Function&& function) const {
        return try_call(call_options{}, function);
    }

private:
    std::shared_ptr<const std::vector<pipeline>> alternatives_;
};

}  // namespace seawall
