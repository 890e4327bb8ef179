#include <algorithm>

#include <seawall/failover.hpp>

namespace seawall {

failover::failover(std::vector<pipeline> alternatives)
    : alternatives_{std::make_shared<const std::vector<pipeline>>(std::move(alternatives))} {
    if (alternatives_->empty()) throw invalid_options{{"alternatives", "must hold at least one pipeline"}};
}

bool detail::may_fail_over(std::optional<failure>& so_far, const failure& latest, const std::optional<outcome>& last,
                           const call_options& call) {
    failure all = latest;
    if (so_far) {
        // A refusal made no attempt, and must not hide the error that an earlier alternative gave.
        if (latest.attempts == 0) {
            all.error = so_far->error;
            all.exception = so_far->exception;
            all.payload = so_far->payload;
            all.status = so_far->status;
        }
        all.sent |= so_far->sent;
        all.retried |= so_far->retried || (so_far->attempts > 0 && latest.attempts > 0);
        all.attempts += so_far->attempts;
        // The call is worth making again as soon as any alternative is.
        all.retry_after = std::min(latest.retry_after, so_far->retry_after);
    }
    so_far = std::move(all);

    // An error that says nothing against the dependency and is not worth a retry, such as "not found", is an answer.
    const bool answered = last && last->verdict != verdict::failure && !last->retry &&
                          (latest.reason == reason::failed || latest.reason == reason::too_large);
    if (answered || latest.reason == reason::cancelled) return false;
    return may_repeat(call, so_far->sent, repeat_to::other_dependency);
}

}  // namespace seawall
