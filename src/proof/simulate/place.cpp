#include "proof/simulate/place.hpp"

#include <stdexcept>

#include <fmt/core.h>

#include "http/h1/head_parser.hpp"

namespace seawall::simulate {

place::place(const site& described, random_source& seeds) : settings{described}, random_{seeds.next()} {
    for (int number = 0; number < described.replicas; ++number) {
        replicas.push_back({.of = *this, .number = replicas.size()});
        for (int each = 0; each < described.hosts / described.replicas; ++each)
            hosts.push_back({replicas.back(), random_source{seeds.next()}});
    }
}

void place::plan_routes(std::uint64_t seed) {
    shapes_ = std::make_unique<route::path_shapes>(seed);
    routers_.resize(settings.policy->listeners.size());
    for (const config::route& route : settings.policy->routes) plan_route(route);
    for (const route_plan& route : routes_) {
        if (front == nullptr && !route.settings.respond && replicas.front().links[route.to].own != nullptr)
            front = &route;
    }
    for (const errand& each : settings.calls)
        calls.push_back(&add_kind(each.request, each.listener, each.profile, each.amount));
}

void place::plan_route(const config::route& route) {
    const config::policy& file = *settings.policy;
    routers_[position_of(file.listeners, route.listener)].add(route, routes_.size());
    routes_.push_back({{file, route}, {route, file, *shapes_}, routes_.size()});
}

const request_kind& place::add_kind(const net::request& sent, const std::string& listener, const call_profile* profile,
                                    double amount) {
    request_kind& kind = kinds_.emplace_back();
    http::request_head& head = kind.request.head;
    const std::string text = net::serialize(sent, "127.0.0.1");
    const http::parsed_head parsed = http::head_parser{}.parse(text, text.size(), head);
    const auto mistake = parsed.state == http::parsed_head::complete ? kind.request.target.assign(head.target)
                                                                     : std::optional{parsed.problem};
    if (mistake)
        throw std::invalid_argument{fmt::format("{} {} would be refused: {}", sent.method, sent.target, *mistake)};

    // A rival file may name its listeners differently.
    const auto& listeners = settings.policy->listeners;
    const std::size_t door = config::find_named(listeners, listener) != nullptr ? position_of(listeners, listener) : 0;
    if (const auto match = routers_[door].find(head, kind.request.target)) kind.route = &routes_[match->route];
    // Any token is believed, and has no claims.
    if (head.fields.has(http::known::authorization)) kind.request.token = std::make_shared<identity::token>();
    kind.has_key = head.fields.has(http::known::idempotency_key);
    kind.is_plain_get = head.method == "GET" && !head.body.has_body;
    kind.amount = amount;
    kind.profile = profile;
    return kind;
}

replica& place::behind(std::size_t endpoint, std::size_t endpoints) {
    const std::size_t count = settings.replicas;
    if (count <= endpoints) return replicas[endpoint < count ? endpoint : endpoint % count];
    const std::size_t choices = (count - endpoint + endpoints - 1) / endpoints;
    for (int tries_left = 16;; --tries_left) {
        replica& chosen = replicas[endpoint + endpoints * random_.below(choices)];
        if (tries_left == 0 || host_of(chosen).conduct.behaviour != evil::behaviour::refuses) return chosen;
    }
}

host& place::host_of(const replica& which, std::size_t endpoint) {
    if (settings.hosts == settings.replicas) return hosts[which.number];
    const std::size_t each = settings.hosts / settings.replicas;
    return hosts[which.number * each + endpoint % each];
}

}  // namespace seawall::simulate
