// How an exchange answers a preflight, and gets a route's headers on its response.
#include "proxy/exchange/exchange.hpp"
#include "route/cors.hpp"

namespace seawall::proxy {

// A browser sends no credentials with it, and would hide a refusal from the page. So it meets no `auth` and no limit.
bool exchange::answer_preflight() {
    const plan& within = *state_.within;
    const std::size_t listener = caller().caller().listener;
    auto match = within.routers[listener].find_for_preflight(request_.head, request_.target);
    if (match && !request_.head.scheme.empty()) {
        // Our own route must not speak for another site.
        const route::router& outward = within.proxy_routers[listener];
        const auto own = outward.find_for_preflight(request_.head, request_.target);
        if (is_taken_from(*match, own ? own : outward.find(request_.head, request_.target))) match = own;
    }
    if (!match || !within.routes[match->route].settings.cors) return false;
    state_.via = state_.matched = &within.routes[match->route];
    if (logging()) log_route();
    state_.out.count_in((*via().tallies)[home_.index]);
    answer_preflight_for(via().settings);
    return true;
}

void exchange::answer_preflight_for(const config::route& on) {
    request_.body.start(caller(), {}, 0);
    start_editing(on, &*on.cors);
    if (route::allowed_origin(*on.cors, request_.head.fields).empty())
        return refuse({.detail = "this origin is not in the route's cors.origins", .status = 403});
    state_.out.allow_preflight(*on.cors);
    end();
}

// A page that was given a message's Location may read it too.
const config::route* exchange::route_for_lookup() const {
    const plan& within = *state_.within;
    const std::string& listener = within.policy.listeners[caller().caller().listener].name;
    for (const live_route& each : within.routes) {
        const config::route& on = each.settings;
        if (each.wired.may_queue && on.cors && on.listener == listener &&
            !route::allowed_origin(*on.cors, request_.head.fields).empty())
            return &on;
    }
    return nullptr;
}

void exchange::start_editing(const config::route& on, const config::cors_settings* cors) {
    editor_.start(request_, on, cors);
    state_.out.edit_with(editor_);
}

}  // namespace seawall::proxy
