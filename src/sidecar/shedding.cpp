// Requests that are not sent on, to spare Seawall itself or an overloaded dependency.
#include "sidecar/exchange.hpp"
#include "sidecar/worker.hpp"

namespace seawall::sidecar {

// It comes before the limits, so that no quota is spent, and tries no fallback, which would take more room.
bool exchange::shed_for_pressure() {
    if (plan_->pressure->admits(request_.priority_on(route_->settings))) return false;
    caller().close_afterwards();
    answer({.reason = ending::overloaded, .detail = "Seawall is short of memory or file descriptors"});
    return true;
}

bool exchange::brown_out() {
    const dependency& to = route_->to;
    if (!route_->settings.optional || to.optional_work->admits(to.guards.overloaded(), home_.loop.now())) return false;
    unmet_requirement_ = problem_for(reason::overloaded, to.settings.name, std::nullopt);
    fall_back();
    return true;
}

}  // namespace seawall::sidecar
