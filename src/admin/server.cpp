#include "admin/server.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <boost/json/parse.hpp>
#include <boost/url/parse_path.hpp>
#include <fmt/core.h>

#include "admin/access.hpp"
#include "admin/queues.hpp"
#include "admin/replies.hpp"
#include "admin/snapshot.hpp"

namespace seawall::admin {
namespace {

constexpr net::size_limits admin_limits{.body = 4096};

// No answer may be cached, sniffed, framed or embedded by another page.
net::response sealed(net::response reply) {
    reply.headers.push_back({"Cache-Control", "no-store"});
    reply.headers.push_back({"X-Content-Type-Options", "nosniff"});
    reply.headers.push_back({"Cross-Origin-Resource-Policy", "same-origin"});
    reply.headers.push_back({"Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'"});
    return reply;
}

// The NAME of /api/dependencies/NAME/ACTION, decoded.
std::optional<std::string> dependency_in(std::string_view path, std::string_view action) {
    const auto encoded = boost::urls::parse_path(path);
    if (!encoded) return std::nullopt;
    std::vector<std::string> parts;
    for (const auto segment : *encoded) parts.push_back(segment.decode());
    if (parts.size() != 4 || parts[0] != "api" || parts[1] != "dependencies" || parts[3] != action) return std::nullopt;
    return parts[2];
}

std::optional<bool> read_switch(const std::string& body) {
    boost::system::error_code error;
    const boost::json::value parsed = boost::json::parse(body, error);
    const boost::json::object* fields = parsed.if_object();
    const boost::json::value* enabled =
        fields != nullptr && fields->size() == 1 ? fields->if_contains("enabled") : nullptr;
    if (enabled == nullptr || !enabled->is_bool()) return std::nullopt;
    return enabled->get_bool();
}

}  // namespace

server::server(const config::admin_settings& settings, const sidecar::server& sidecar, action_log log)
    : token_{settings.token},
      sidecar_{sidecar},
      log_{std::move(log)},
      port_{{.listen = settings.listen, .limits = admin_limits},
            [this](const net::request& request) { return sealed(answer(request)); }} {}

net::response server::answer(const net::request& request) const {
    const std::string_view path = request.path();
    if (path == "/healthz" || path == "/readyz") {
        if (auto refusal = refuse_unless_reading(request)) return std::move(*refusal);
        return path == "/healthz" || sidecar_.ready() ? text_reply(200, "ok") : text_reply(503, "draining");
    }
    if (auto refusal = refuse_access(request, token_)) return std::move(*refusal);

    if (path == "/api/status" || path == "/metrics") {
        if (auto refusal = refuse_unless_reading(request)) return std::move(*refusal);
        const snapshot taken = take_snapshot(sidecar_);
        if (path == "/api/status") return net::json_response(200, status_json(taken));
        return {200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, metrics_text(taken)};
    }
    if (const auto dependency = dependency_in(path, "faults")) {
        if (auto refusal = refuse_action(request)) return std::move(*refusal);
        return switch_faults(*dependency, request);
    }
    if (auto reply = answer_about_queues(request, sidecar_, log_)) return std::move(*reply);
    return problem_reply(404, "no_route", "try /healthz, /readyz, /api/status or /metrics");
}

net::response server::switch_faults(const std::string& dependency, const net::request& request) const {
    const std::vector<pipeline> pipelines = sidecar_.view().dependencies;
    const auto target = std::ranges::find(pipelines, dependency, &pipeline::name);
    if (target == pipelines.end())
        return problem_reply(404, "no_dependency", "the policy has no dependency of this name");
    const auto enabled = read_switch(request.body);
    if (!enabled) return problem_reply(400, "bad_request", R"(send {"enabled": true} or {"enabled": false})");

    const fault_options faults = target->options().faults;
    if (*enabled && faults.errors + faults.wrong_results + faults.latency.share == 0) {
        return problem_reply(409, "no_faults", "the policy gives this dependency no `faults` to inject");
    }
    target->inject_faults(*enabled ? on : off);
    if (log_)
        log_(
            fmt::format("{}: fault injection switched {} through the admin port", dependency, *enabled ? "on" : "off"));
    return net::json_response(200, fmt::format("{{\"injecting_faults\":{}}}\n", *enabled));
}

}  // namespace seawall::admin
