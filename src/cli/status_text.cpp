#include "cli/status_text.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

#include <boost/json/value_to.hpp>
#include <fmt/format.h>

#include "config/parse/text.hpp"
#include "core/wording.hpp"
#include "proof/report/wording.hpp"

namespace seawall::cli {
namespace {

using json_value = boost::json::value;
using status_row = std::vector<std::string>;

std::string text_at(const json_value& of, std::string_view name) {
    return std::string{of.at(name).as_string()};
}

std::int64_t count_at(const json_value& of, std::string_view name) {
    return of.at(name).to_number<std::int64_t>();
}

std::string count_text(const json_value& of, std::string_view name) {
    return std::to_string(count_at(of, name));
}

std::string period_text(const json_value& milliseconds) {
    if (milliseconds.is_null()) return "-";
    const std::chrono::milliseconds span{milliseconds.to_number<std::int64_t>()};
    return detail::format_rounded(std::chrono::ceil<std::chrono::seconds>(span), 1, std::chrono::hours{1});
}

std::string rate_text(std::int64_t count, const json_value& recent) {
    const double rate = 1000 * static_cast<double>(count) / std::max(1.0, recent.at("over_ms").to_number<double>());
    return fmt::format("{:.{}f}/s", rate, rate > 0 && rate < 10 ? 1 : 0);
}

std::string traffic_text(const json_value& recent) {
    constexpr std::array fates{"served", "fallback", "limited", "abandoned", "refused", "failed"};
    std::int64_t all = 0;
    for (const char* fate : fates) all += count_at(recent, fate);
    if (all == 0) return "none";
    std::vector<std::string> shares;
    for (const char* fate : fates) {
        const std::int64_t count = count_at(recent, fate);
        if (count > 0)
            shares.push_back(fmt::format("{}% {}", count * 100 < all ? "<1" : std::to_string(count * 100 / all), fate));
    }
    return fmt::format("{}: {}", rate_text(all, recent), fmt::join(shares, ", "));
}

// The shares are of requests that have ended, so they miss a hang, and an outage that has only just begun.
std::string headline_traffic(const json_value& status) {
    const json_value& recent = status.at("recent");
    std::string text = traffic_text(recent);
    if (text_at(status, "health") != "failing") return text;
    if (text.ends_with(": 100% served")) text.erase(text.rfind(':'));
    std::int64_t waiting = 0;
    for (const auto& route : status.at("routes").as_object()) {
        if (route.value().as_object().contains("unanswered")) waiting += count_at(route.value(), "unanswered");
    }
    return waiting == 0 ? text : fmt::format("{}, {} still waiting", text, waiting);
}

std::string latency_text(const json_value& recent) {
    if (recent.at("p50_us").is_null()) return "-";
    const auto shown = [&](std::string_view name) {
        const double milliseconds = recent.at(name).to_number<double>() / 1000;
        return fmt::format("{:.{}f}", milliseconds, milliseconds < 10 ? 1 : 0);
    };
    return fmt::format("{}/{}/{} ms", shown("p50_us"), shown("p95_us"), shown("p99_us"));
}

std::string breaker_text(const json_value& breaker) {
    const std::string state = text_at(breaker, "state");
    if (breaker.at("forced").as_bool()) return "forced " + state;
    if (breaker.at("enabled").as_bool() && breaker.at("automatic").as_bool()) {
        const std::size_t cut_off = breaker.at("cut_off").as_array().size();
        if (state != "closed") return state == "open" ? "open (auto)" : "half open (auto)";
        return cut_off == 0 ? "closed (auto)" : fmt::format("{} cut off (auto)", cut_off);
    }
    if (state == "open") return "open, probe in " + period_text(breaker.at("next_probe_in_ms"));
    return !breaker.at("enabled").as_bool() ? "off" : state == "closed" ? state : "half open";
}

std::string bulkhead_text(const json_value& bulkhead) {
    if (!bulkhead.at("enabled").as_bool()) return "off";
    const std::int64_t waiting = count_at(bulkhead, "waiting");
    const bool automatic = bulkhead.at("adaptive").as_bool();
    const bool has_limit = !automatic || bulkhead.at("limiting").as_bool();
    return fmt::format("{}{}{}{}", count_at(bulkhead, "in_flight"),
                       has_limit ? " of " + count_text(bulkhead, "limit") : ", no limit", automatic ? " (auto)" : "",
                       waiting > 0 ? fmt::format(", {} waiting", waiting) : "");
}

// The allowance shrinks as calls leave its window, so more may have been spent than it now is.
std::string budget_text(const json_value& budget) {
    if (!budget.at("enabled").as_bool()) return "-";
    const std::int64_t spent = count_at(budget, "spent");
    const std::int64_t allowed = count_at(budget, "allowed");
    return spent >= allowed ? fmt::format("{}, none left", spent) : fmt::format("{} of {}", spent, allowed);
}

std::string endpoint_state_text(const json_value& endpoint) {
    if (endpoint.at("drained").as_bool()) return count_at(endpoint, "in_flight") > 0 ? "draining" : "drained";
    const json_value& ejected = endpoint.at("ejected_for_ms");
    if (!endpoint.at("healthy").as_bool()) return "unhealthy";
    if (!ejected.is_null()) return "ejected for " + period_text(ejected);
    if (endpoint.at("avoided").as_bool()) return "avoided";
    const auto weight = endpoint.at("weight").to_number<double>();
    if (weight < 1) return fmt::format("slow start, {:.0f}%", weight * 100);
    const json_value* listed = endpoint.as_object().if_contains("listed_weight");
    return listed == nullptr || *listed == 1 ? "in use" : "in use, weight " + count_text(endpoint, "listed_weight");
}

status_row canary_row(const std::string& route, const json_value& side, const std::string& role, double share) {
    const auto shown = [&](std::string_view name) {
        if (side.at(name).is_null()) return std::string{"-"};
        return detail::format_rounded(std::chrono::microseconds{count_at(side, name)}, 2);
    };
    return {route,
            text_at(side, "dependency"),
            role,
            detail::format_number(100 * share) + '%',
            count_text(side, "calls"),
            count_text(side, "failures"),
            count_text(side, "slow"),
            shown("p50_us"),
            shown("p90_us")};
}

class status_page {
public:
    status_page(const json_value& status, const status_style& style) : status_{status}, style_{style} {}

    std::string write(const boost::json::array& events) && {
        text_ = fmt::format("{}  up {}, {}, traffic {}\n", verdict(status_), period_text(status_.at("uptime_ms")),
                            detail::counted(count_at(status_, "connections"), "connection"), headline_traffic(status_));
        for (const json_value& concern : status_.at("concerns").as_array()) add_concern(concern);
        add_dependencies();
        add_replicas();
        add_routes();
        add_canaries();
        add_queues();
        add_limits();
        add_vitals();
        std::vector<status_row> rows;
        for (const json_value& each : events | std::views::reverse) {
            rows.push_back({text_at(each, "time").substr(0, 19), text_at(each, "text")});
        }
        write_table({"TIME (UTC)", "EVENT"}, std::move(rows));
        return std::move(text_);
    }

private:
    std::string verdict(const json_value& about) const {
        const std::string health = text_at(about, "health");
        const std::string word = config::upper_case(health);
        const int colour = health == "failing" ? 31 : health == "degraded" ? 33 : 32;
        return style_.colour ? fmt::format("\x1b[1;{}m{}\x1b[0m", colour, word) : word;
    }

    void add_concern(const json_value& concern) {
        constexpr std::size_t most_named = 8;
        text_ += fmt::format("\n{}: {}\n", verdict(concern), text_at(concern, "what"));
        // A sidecar of an earlier release merges none.
        if (const json_value* merged = concern.as_object().if_contains("names");
            merged && merged->as_array().size() > 1) {
            auto names = boost::json::value_to<std::vector<std::string>>(*merged);
            const std::size_t more = style_.all_rows ? 0 : names.size() - std::min(names.size(), most_named);
            names.resize(names.size() - more);
            text_ += fmt::format("  Which    {}{}\n", fmt::join(names, ", "),
                                 more > 0 ? fmt::format(" and {} more", more) : "");
        }
        text_ += fmt::format("  Seawall  {}\n", text_at(concern, "doing"));
        if (!text_at(concern, "callers").empty()) text_ += fmt::format("  Callers  {}\n", text_at(concern, "callers"));
        text_ += fmt::format("  You      {}\n", text_at(concern, "advice"));
        for (const json_value& command : concern.at("commands").as_array()) {
            const auto words = boost::json::value_to<std::vector<std::string>>(command);
            text_ += fmt::format("           seawall {}{}\n", fmt::join(words, " "), style_.admin_option);
        }
    }

    bool is_wanted(std::string_view name) const {
        return config::lower_case(name).find(config::lower_case(style_.filter)) != std::string::npos;
    }

    // A route or a queue is also found by the dependency that it leads to.
    bool is_wanted(std::string_view name, const json_value& about) const {
        return is_wanted(name) || (about.as_object().contains("to") && is_wanted(text_at(about, "to")));
    }

    std::vector<std::pair<std::string, const json_value*>> worst_first(std::string_view group) const {
        std::vector<std::pair<std::string, const json_value*>> ranked;
        for (const std::string_view health : {"failing", "degraded", "healthy"}) {
            for (const auto& entry : status_.at(group).as_object()) {
                if (text_at(entry.value(), "health") == health && is_wanted(entry.key(), entry.value()))
                    ranked.emplace_back(entry.key(), &entry.value());
            }
        }
        return ranked;
    }

    void add_dependencies() {
        std::vector<status_row> rows;
        std::vector<status_row> kinds;
        std::vector<status_row> endpoints;
        for (const auto& [name, each] : worst_first("dependencies")) {
            rows.push_back({name, breaker_text(each->at("breaker")), bulkhead_text(each->at("bulkhead")),
                            budget_text(each->at("retry_budget")), latency_text(each->at("recent")),
                            traffic_text(each->at("recent"))});
            for (const json_value& kind : each->at("breaker").at("cut_off").as_array())
                kinds.push_back({name, config::printable(kind.as_string())});
            for (const json_value& endpoint : each->at("endpoints").as_array()) {
                endpoints.push_back({text_at(endpoint, "address"), name, endpoint_state_text(endpoint),
                                     count_text(endpoint, "in_flight"), count_text(endpoint, "attempts"),
                                     count_text(endpoint, "failures")});
            }
        }
        add_table({"DEPENDENCY", "BREAKER", "BULKHEAD", "RETRIES", "P50/95/99", "TRAFFIC"}, std::move(rows));
        add_table({"OF", "CUT OFF"}, std::move(kinds));
        add_table({"ENDPOINT", "OF", "STATE", "IN FLIGHT", "ATTEMPTS", "FAILED"}, std::move(endpoints));
    }

    void add_replicas() {
        std::vector<status_row> rows;
        for (const auto& [name, each] : worst_first("dependencies")) {
            if (each->at("run").is_null()) continue;
            for (const json_value& replica : each->at("run").at("replicas").as_array()) {
                rows.push_back({count_text(replica, "number"), name, text_at(replica, "state"),
                                text_at(replica, "address"), count_text(replica, "pid"), count_text(replica, "release"),
                                period_text(replica.at("uptime_ms"))});
            }
        }
        add_table({"REPLICA", "OF", "STATE", "ADDRESS", "PID", "RELEASE", "UP"}, std::move(rows));
    }

    void add_vitals() {
        std::vector<status_row> rows;
        const auto add = [&rows](const std::string& owner, const json_value& of) {
            for (const auto& entry : of.at("vitals").as_object()) {
                rows.push_back({owner, std::string{entry.key()}, std::string{entry.value().as_string()}});
            }
        };
        for (const auto& [name, each] : worst_first("dependencies")) add(name, *each);
        shorten(rows);
        if (is_wanted("Seawall")) add("Seawall", status_);
        write_table({"OF", "PART", "STATE"}, std::move(rows));
    }

    void add_routes() {
        std::vector<status_row> rows;
        const json_value* unrouted = status_.at("unrouted").as_object().if_contains("recent");
        if (unrouted != nullptr && count_at(*unrouted, "refused") > 0 && style_.filter.empty())
            rows.push_back({"(no route)", "-", "-", "-", "-", latency_text(*unrouted), traffic_text(*unrouted)});
        for (const auto& [name, each] : worst_first("routes")) {
            const json_value* open = each->as_object().if_contains("unanswered");
            const std::string waiting =
                open == nullptr || *open == 0 ? "" : "; " + count_text(*each, "unanswered") + " unanswered";
            const json_value& available = each->at("availability");
            rows.push_back(
                {name, text_at(*each, "health"),
                 available.is_null() ? "-" : report::describe(available.to_number<double>(), report::unit::share),
                 period_text(each->at("mttf_ms")), period_text(each->at("mttr_ms")), latency_text(each->at("recent")),
                 traffic_text(each->at("recent")) + waiting});
        }
        add_table({"ROUTE", "HEALTH", "AVAILABLE", "MTTF", "MTTR", "P50/95/99", "TRAFFIC"}, std::move(rows));
    }

    void add_canaries() {
        const json_value* all = status_.as_object().if_contains("canaries");
        if (all == nullptr) return;
        std::vector<status_row> rows;
        for (const auto& entry : all->as_object()) {
            const json_value& trial = entry.value();
            const std::string route{entry.key()};
            if (!is_wanted(route, status_.at("routes").at(route)) &&
                !is_wanted(text_at(trial.at("canary"), "dependency")))
                continue;
            const auto share = trial.at("share").to_number<double>();
            const bool rolled_back = trial.at("state") == "rolled_back";
            rows.push_back(canary_row(route, trial.at("main"), "main", 1 - share));
            rows.push_back(canary_row(route, trial.at("canary"), rolled_back ? "rolled back" : "canary", share));
        }
        add_table({"CANARY OF", "TO", "SIDE", "SHARE", "CALLS", "FAILED", "SLOW", "P50", "P90"}, std::move(rows));
    }

    void add_queues() {
        std::vector<status_row> rows;
        for (const auto& [name, each] : worst_first("queues")) {
            const json_value* stalled = each->as_object().if_contains("stalled");
            const char* state = each->at("paused").as_bool()  ? "paused"
                                : stalled && *stalled == true ? "stalled"
                                                              : "running";
            rows.push_back({name, each->at("available").as_bool() ? state : "no store", count_text(*each, "waiting"),
                            period_text(each->at("oldest_ms")), count_text(*each, "quarantined"),
                            count_text(*each, "delivered")});
        }
        add_table({"QUEUE", "STATE", "WAITING", "OLDEST", "QUARANTINED", "DELIVERED"}, std::move(rows));
    }

    void add_limits() {
        std::vector<status_row> rows;
        for (const auto& entry : status_.at("limits").as_object()) {
            if (!is_wanted(entry.key())) continue;
            std::vector<std::string> keys;
            for (const json_value& each : entry.value().at("most_limited").as_array()) {
                const std::string key = text_at(each, "key");
                keys.push_back(
                    fmt::format("{} ({})", key.empty() ? "no key" : config::printable(key), count_at(each, "refused")));
            }
            const json_value& recent = entry.value().at("recent");
            // A sidecar of an earlier release does not say.
            const json_value* observe = entry.value().as_object().if_contains("observe");
            const std::string limited =
                observe != nullptr && *observe == true
                    ? fmt::format("observing: would have refused {}", count_at(entry.value(), "would_refuse"))
                    : rate_text(count_at(recent, "limited"), recent);
            rows.push_back({std::string{entry.key()}, rate_text(count_at(recent, "served"), recent), limited,
                            fmt::format("{}", fmt::join(keys, ", "))});
        }
        add_table({"LIMIT", "ADMITTED", "LIMITED", "MOST LIMITED"}, std::move(rows));
    }

    // The worst come first, so what is left out is the least urgent.
    void shorten(std::vector<status_row>& rows) const {
        constexpr std::size_t most_rows = 12;
        if (style_.all_rows || rows.size() <= most_rows + 1) return;
        const std::size_t more = rows.size() - most_rows;
        rows.resize(most_rows);
        rows.push_back({fmt::format("and {} more: see --filter and --all", more)});
    }

    void add_table(const status_row& headings, std::vector<status_row> rows) {
        shorten(rows);
        write_table(headings, std::move(rows));
    }

    // A row of one cell is a note, and takes no part in the columns.
    void write_table(const status_row& headings, std::vector<status_row> rows) {
        if (rows.empty()) return;
        rows.insert(rows.begin(), headings);
        std::vector<std::size_t> widths(headings.size());
        for (const status_row& row : rows) {
            if (row.size() == 1) continue;
            for (std::size_t column = 0; column < row.size(); ++column)
                widths[column] = std::max(widths[column], row[column].size());
        }
        text_ += '\n';
        for (const status_row& row : rows) {
            std::string line;
            for (std::size_t column = 0; column < row.size(); ++column)
                line += fmt::format("{:<{}}  ", row[column], widths[column]);
            line = std::string{config::trimmed(line)};
            text_ += style_.colour && &row == rows.data() ? "\x1b[2m" + line + "\x1b[0m\n" : line + '\n';
        }
    }

    const json_value& status_;
    const status_style& style_;
    std::string text_;
};

}  // namespace

std::string status_text(const boost::json::value& status, const boost::json::array& events, const status_style& style) {
    return status_page{status, style}.write(events);
}

}  // namespace seawall::cli
