#include <algorithm>
#include <exception>

#include <seawall/inbound.hpp>

#include "engine/inbound/state.hpp"
#include "engine/running_attempt.hpp"

namespace seawall {

permit& permit::operator=(permit&& other) noexcept {
    if (this == &other) return *this;
    release();
    guard_ = std::move(other.guard_);
    slot_ = std::move(other.slot_);
    stop_ = std::move(other.stop_);
    terms_ = other.terms_;
    return *this;
}

int permit::http_status() const {
    if (terms_.admitted) return 200;
    switch (terms_.reason) {
        case reason::failed: return 400;
        case reason::rate_limited: return 429;
        case reason::timeout: return 504;
        default: return 503;
    }
}

std::string_view permit::message() const {
    if (terms_.admitted) return {};
    switch (terms_.reason) {
        case reason::failed: return "Seawall-Timeout-Ms must be one whole number of milliseconds";
        case reason::rate_limited:
            return terms_.retry_after ? "the quota is used up" : "the request costs more than the quota ever allows";
        case reason::timeout: return "the deadline passed before the request could start";
        case reason::cancelled: return "the caller has left";
        case reason::bulkhead_full: return "too many requests are in flight";
        default: return "the request was shed under overload";
    }
}

std::string permit::retry_after_header() const {
    using std::chrono::seconds;
    if (!terms_.retry_after) return {};
    return std::to_string(std::max(std::chrono::ceil<seconds>(*terms_.retry_after), seconds{1}).count());
}

void permit::mark_caller_left() {
    if (slot_) terms_.left = std::min(terms_.left, terms_.clock->now());
}

void permit::release() {
    if (!slot_) return;
    using ending = bulkhead::sample::ending;
    const instant now = terms_.clock->now();
    const instant left = std::min({terms_.left, terms_.deadline, stop_.stop_requested() ? now : never});
    const bool late = left <= now;
    const bool failed = terms_.failed || std::uncaught_exceptions() > terms_.exceptions;
    if (late) guard_->counts.add(detail::inbound_state::late);
    if (terms_.waited_outside && (late || !failed)) {
        detail::outer_queue::request served{terms_.kind, *terms_.waited_outside};
        if (terms_.deadline != never) served.stay = terms_.deadline - terms_.arrived;
        guard_->outside.learn(served, now - terms_.started, late ? std::optional{left - terms_.arrived} : std::nullopt,
                              now);
    }
    slot_.release({.how = late     ? ending::abandoned
                          : failed ? ending::failed
                                   : ending::answered,
                   .took = std::min(now, left) - terms_.started,
                   .waited = terms_.started - terms_.arrived,
                   .kind = terms_.kind,
                   .started = terms_.started,
                   .finished = true},
                  now);
}

permit::scope::scope(const permit& held, attempt* outer)
    : stop_{held.stop_},
      current_{{.attempt = 1, .until = held.terms_.deadline}, *held.terms_.clock, stop_, outer},
      before_{std::exchange(detail::running_attempt, &current_)} {}

permit::scope::~scope() {
    detail::running_attempt = before_;
}

blocking_permit::blocking_permit(permit&& decided) : permit{std::move(decided)} {
    if (!terms_.admitted) return;
    // As under a guard for the whole server and another for one route.
    attempt* const outer = detail::running_attempt;
    if (outer && outer->deadline() != never)
        terms_.deadline = std::min(terms_.deadline, terms_.clock->now() + outer->remaining());
    scope_.emplace(static_cast<const permit&>(*this), outer);
}

}  // namespace seawall
