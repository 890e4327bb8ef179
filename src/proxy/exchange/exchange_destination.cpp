// How an exchange finds the route and the destination of a request that names its own URL.
#include <utility>

#include <fmt/core.h>

#include "http/client/url.hpp"
#include "proxy/exchange/exchange.hpp"

namespace seawall::proxy {
namespace {

// So that the log says what to add to the list.
std::string asked_host(const http::request_head& head) {
    if (!head.fields.has(route::destination_field)) return std::string{head.authority};
    const auto url = http::parse_url(head.fields.only(route::destination_field).value_or(""));
    return url ? url->authority : "";
}

}  // namespace

// The path of a proxy request is another site's, and must not lead it to one of our own dependencies by chance.
std::optional<route::router::match> exchange::match_route() const {
    const plan& within = *state_.within;
    const http::request_head& head = request_.head;
    const std::size_t listener = caller().caller().listener;
    if (request_.asks_for_tunnel) return within.proxy_routers[listener].find(head, request_.target);
    const auto usual = within.routers[listener].find(head, request_.target);
    if (head.scheme.empty() || !usual) return usual;
    const auto outward = within.proxy_routers[listener].find(head, request_.target);
    return is_taken_from(*usual, outward) ? outward : usual;
}

// Whether a proxy request goes by the route to `destinations`, in place of the one that it would usually take.
bool exchange::is_taken_from(route::router::match usual, const std::optional<route::router::match>& outward) const {
    const plan& within = *state_.within;
    const live_route& found = within.routes[usual.route];
    return outward && !found.to.hosts && found.settings.host.empty() &&
           route::read_destination(request_.head, *within.routes[outward->route].to.settings.destinations);
}

std::optional<problem> exchange::take_destination() {
    if (request_.asks_for_tunnel && via().wired.queue) return problem{.detail = "a CONNECT cannot be queued"};
    auto named = route::read_destination(request_.head, *via().to.settings.destinations);
    if (!named && logging())
        logging()->note_kind(fmt::format("{} {}", request_.head.method, asked_host(request_.head)));
    if (!named) return named.error();
    // Not by its path, which for a webhook is often the password.
    kind_ = fmt::format("{} {}", request_.head.method, named->origin());
    if (logging()) logging()->note_kind(kind_);
    return request_.aim_at(std::move(*named));
}

}  // namespace seawall::proxy
