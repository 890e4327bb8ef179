#include <algorithm>
#include <exception>
#include <mutex>
#include <optional>

#include <seawall/retry.hpp>

#include "core/checker.hpp"
#include "core/rolling_counts.hpp"

namespace seawall {
namespace {

// Nothing if the user's function throws or makes no sense.
std::optional<duration> chosen_delay(const retry_options& options, int retry) {
    try {
        // As a count, since `>=` on durations is true of a NaN.
        const double asked = options.backoff_function(retry).count();
        if (asked >= static_cast<double>(options.max_backoff.count())) return options.max_backoff;
        if (asked >= 0) return duration{static_cast<duration::rep>(asked)};
    } catch (...) {
        // A cancelled thread unwinds with an exception that cannot be held, and must go on.
        if (!std::current_exception()) throw;
    }
    return std::nullopt;
}

}  // namespace

duration backoff_delay(const retry_options& options, int retry, duration previous, random_source& random) {
    if (options.backoff_function) {
        if (const auto chosen = chosen_delay(options, std::max(retry, 1))) return *chosen;
    }
    const auto doublings = static_cast<std::size_t>(std::max(retry, 1) - 1);
    if (!options.delays.empty()) return options.delays[std::min(doublings, options.delays.size() - 1)];

    // The cap comes before the jitter. The other way round, every long outage ends with callers in step.
    const duration cap = options.max_backoff;
    const auto shift = std::min<std::size_t>(doublings, 62);
    const bool capped = options.backoff.count() > cap.count() >> shift;
    const duration full = capped ? cap : duration{options.backoff.count() << shift};
    switch (options.jitter) {
        case jitter::full: return random.between(duration::zero(), full);
        case jitter::equal: return random.between(full / 2, full);
        case jitter::decorrelated:
            return random.between(std::min(options.backoff, cap),
                                  std::min(3 * std::max(previous, options.backoff), cap));
        case jitter::none: break;
    }
    return full;
}

struct retry_budget::state {
    enum column { calls, repeats, hedges, columns };
    using window_type = detail::rolling_counts<columns>;

    [[nodiscard]] std::int64_t allowance(const window_type::totals& recent) const {
        // The nudge keeps 29% of 100 from rounding down to 28.
        return floor + static_cast<std::int64_t>(share.value_or(0) * static_cast<double>(recent[calls]) + 1e-9);
    }

    bool try_spend(bool hedge, instant now) {
        const std::scoped_lock lock{mutex};
        if (share) {
            const auto recent = window.read(now);
            const std::int64_t allowed = allowance(recent);
            if (recent[repeats] >= allowed || (hedge && recent[hedges] >= allowed / 2)) return false;
        }
        window.add(repeats, now);
        if (hedge) window.add(hedges, now);
        return true;
    }

    window_type window{std::chrono::seconds{10}};
    std::mutex mutex;
    std::optional<double> share;
    std::int64_t floor = 0;
};

retry_budget::retry_budget(const retry_options& options) : state_{std::make_unique<state>()} {
    reconfigure(options);
}

retry_budget::~retry_budget() = default;

void retry_budget::record_call(instant now) {
    state_->window.add(state::calls, now);
}

bool retry_budget::try_retry(instant now) {
    return state_->try_spend(false, now);
}

bool retry_budget::try_hedge(instant now) {
    return state_->try_spend(true, now);
}

void retry_budget::reconfigure(const retry_options& options) {
    detail::validated(options);
    const std::scoped_lock lock{state_->mutex};
    state_->share = options.budget;
    state_->floor = options.budget_floor;
}

budget_status retry_budget::status(instant now) const {
    const std::scoped_lock lock{state_->mutex};
    const auto recent = state_->window.read(now);
    return {
        .enabled = state_->share.has_value(), .allowed = state_->allowance(recent), .spent = recent[state::repeats]};
}

}  // namespace seawall
