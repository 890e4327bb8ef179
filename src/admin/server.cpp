#include "admin/server.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <utility>
#include <vector>

#include <boost/url/parse.hpp>
#include <fmt/format.h>

#include "admin/access.hpp"
#include "admin/handlers.hpp"
#include "admin/overview.hpp"
#include "admin/replies.hpp"
#include "admin/snapshot.hpp"
#include "config/model/policy.hpp"
#include "telemetry/journal.hpp"
#include "toolkit/ticker.hpp"

namespace seawall::admin {
namespace {

constexpr net::size_limits admin_limits{.body = 4096};

constexpr auto data_paths = std::to_array<std::string_view>({"/api/status", "/api/events", "/api/history", "/metrics"});

// A health check waits for nothing, and the status neither for a store nor for a reload.
enum class lane : std::uint8_t { health, status, queues, upgrades, reloads };

bool is_health_check(std::string_view path) {
    return path == "/healthz" || path == "/readyz";
}

lane lane_for(const net::request& request, const upgrade_requests* upgrades) {
    const std::string_view path = request.path();
    if (is_health_check(path)) return lane::health;
    if (path.starts_with("/api/queues/") || path == "/api/cache/purge") return lane::queues;
    // A second one is refused, and need not wait behind the first for that.
    if (path == "/api/upgrade" && upgrades != nullptr && upgrades->is_free()) return lane::upgrades;
    return path == "/api/reload" || path.ends_with("/restart") ? lane::reloads : lane::status;
}

// Events are not among these: they name messages, and a message's id is all that it takes to read its answer.
bool is_for_every_user(std::string_view path) {
    return path == "/api/status" || path == "/api/history" || path == "/metrics" || page_file(path);
}

// No answer may be cached, sniffed, framed or embedded by another page, and the dashboard loads only its own files.
net::response with_security_headers(net::response reply) {
    reply.headers.push_back({"Cache-Control", "no-store"});
    reply.headers.push_back({"X-Content-Type-Options", "nosniff"});
    reply.headers.push_back({"Cross-Origin-Resource-Policy", "same-origin"});
    reply.headers.push_back(
        {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"});
    return reply;
}

std::optional<net::response> answer_below_api(const net::request& request, const proxy::server& sidecar) {
    const auto url = boost::urls::parse_origin_form(request.target);
    if (!url) return std::nullopt;
    const std::vector<std::string> path(url->segments().begin(), url->segments().end());
    if (path.size() < 2 || path[0] != "api") return std::nullopt;
    if (path[1] == "dependencies") return act_on_dependency(request, std::span{path}.subspan(2), sidecar);
    return path[1] == "queues" ? answer_about_queues(request, std::span{path}.subspan(2), sidecar) : std::nullopt;
}

std::vector<message> oldest_waiting(const proxy::server& sidecar, const std::string& queue) {
    constexpr std::size_t enough = 20;
    const proxy::server_view view = sidecar.view();
    const config::queue_settings* settings = config::find_named(view.policy->queues, queue);
    if (settings == nullptr) return {};
    try {
        return view.queues[settings - view.policy->queues.data()]->list(message_state::waiting, enough);
    } catch (const store_error&) {
        // The queue's status tells of that.
        return {};
    }
}

// An earlier process cannot say what it was holding by hand, so this one says that it holds nothing.
void record_start(const proxy::server& sidecar) {
    const bool shares_breakers = sidecar.view().store.has_value();
    sidecar.journal().record({.kind = "started",
                              .text = shares_breakers ? "started, with no endpoint drained"
                                                      : "started, with no breaker forced and no endpoint drained"});
}

}  // namespace

server::server(const config::admin_settings& settings, const proxy::server& sidecar, reloader* reloads,
               upgrade_requests* upgrades, std::optional<int> socket)
    : token_{settings.token},
      sidecar_{sidecar},
      reloader_{reloads},
      upgrades_{upgrades},
      history_{std::chrono::steady_clock::now()},
      sampler_{start_sampling()},
      port_{{.listen = settings.listen,
             .limits = admin_limits,
             .lanes = static_cast<std::size_t>(lane::reloads),
             .lane_of =
                 [upgrades](const net::request& request) {
                     return static_cast<std::size_t>(lane_for(request, upgrades));
                 },
             .socket = socket},
            [this](const net::request& request) { return with_security_headers(answer(request)); }} {}

void server::sample() {
    const snapshot taken = take_snapshot(sidecar_);
    const instant now = std::chrono::steady_clock::now();
    history_.record(taken, now);
    routes_.look(taken, history_, now, sidecar_.journal());
    queues_.look(taken, [this](const std::string& queue) { return oldest_waiting(sidecar_, queue); }, now);
}

std::jthread server::start_sampling() {
    if (upgrades_ != nullptr && upgrades_->took_over()) {
        sidecar_.journal().record({.kind = "upgraded", .text = "took over in an upgrade"});
    } else {
        record_start(sidecar_);
    }
    sample();
    return detail::start_ticking(std::chrono::seconds{1}, steady_time(), [this](const std::stop_token&) { sample(); });
}

snapshot server::current_snapshot() const {
    snapshot taken = take_snapshot(sidecar_);
    if (reloader_ != nullptr) taken.reloads = reloader_->status();
    taken.can_reload = reloader_ != nullptr;
    taken.stalls = queues_.stalls();
    return taken;
}

net::response server::answer(const net::request& request) const {
    const std::string_view path = request.path();
    if (is_health_check(path)) {
        if (auto refusal = refuse_unless_reading(request)) return std::move(*refusal);
        return path == "/healthz" || sidecar_.ready() ? text_reply(200, "ok")
                                                      : text_reply(503, sidecar_.draining() ? "draining" : "starting");
    }
    if (auto refusal = refuse_access(request, token_)) return std::move(*refusal);
    if (!is_operator(request, token_) && !is_for_every_user(path)) return refuse_other_user(request);

    if (auto file = page_file(path); file || std::ranges::count(data_paths, path) > 0) {
        if (auto refusal = refuse_unless_reading(request)) return std::move(*refusal);
        return file ? std::move(*file) : read(request);
    }
    if (upgrades_ != nullptr) {
        if (auto refusal = upgrades_->refuse_lost_action(request)) return std::move(*refusal);
        if (path == "/api/upgrade") return upgrades_->answer(request);
    }
    if (path == "/api/reload" && reloader_ != nullptr) return reload(request);
    if (path == "/api/cache/purge") return purge_cache(request, sidecar_);
    if (auto reply = answer_below_api(request, sidecar_)) return std::move(*reply);
    return problem_reply(404, "no_route", "try /, /healthz, /readyz, /api/status or /metrics");
}

net::response server::read(const net::request& request) const {
    const std::string_view path = request.path();
    if (path == "/api/events") return answer_events(request, sidecar_.journal());
    if (path == "/api/history") return answer_history(request, history_);
    snapshot taken = current_snapshot();
    // They are callers' addresses, and with `show_keys` perhaps their credentials.
    if (!is_operator(request, token_)) {
        for (auto& keys : taken.most_limited) keys.clear();
    }
    if (path == "/metrics") {
        return {200, {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}}, metrics_text(taken)};
    }
    boost::json::object status = status_json(taken);
    add_overview(status, taken, history_, std::chrono::steady_clock::now());
    return data_reply(status);
}

net::response server::reload(const net::request& request) const {
    if (auto refusal = refuse_action(request)) return std::move(*refusal);
    const std::vector<std::string> problems = reloader_->reload();
    if (problems.empty()) return data_reply({{"reloaded", true}});
    return problem_reply(422, "bad_policy", fmt::format("kept the old policy: {}", fmt::join(problems, "\n")));
}

}  // namespace seawall::admin
