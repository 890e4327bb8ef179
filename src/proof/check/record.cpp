// The failure-handling record, in Markdown. It shows no address, header or body, since those may be secrets.
#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>

#include <fmt/format.h>

#include "config/parse/text.hpp"
#include "proof/check/arithmetic.hpp"
#include "proof/check/review.hpp"
#include "proof/check/words.hpp"

namespace seawall::check {
namespace {

std::string table_row(const std::vector<std::string>& cells) {
    std::string row = "|";
    for (const std::string& cell : cells) {
        row += ' ';
        for (const char letter : cell) row += letter == '|' ? "\\|" : std::string(1, letter);
        row += " |";
    }
    return row + '\n';
}

std::string table_head(const std::vector<std::string>& titles) {
    return table_row(titles) + table_row(std::vector<std::string>(titles.size(), "---"));
}

// A user's words, with whatever Markdown or Mermaid would act on written as a numbered character.
std::string inert(std::string_view text, std::string_view opening) {
    std::string plain;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        if (std::iscntrl(byte) != 0) {
            plain += ' ';
        } else if (std::string_view{"\\`*_[]<>&|~#\"$%"}.find(letter) != std::string_view::npos) {
            plain += fmt::format("{}{};", opening, static_cast<int>(byte));
        } else {
            plain += letter;
        }
    }
    return plain;
}

std::string diagram(const service_graph& services) {
    std::string lines = "```mermaid\nflowchart LR\n";
    std::map<std::string, std::string> nodes;
    const auto node = [&](const std::string& identity, const std::string& label, bool has_file) {
        const auto [known, fresh] = nodes.emplace(identity, fmt::format("n{}", nodes.size()));
        const std::string text = inert(config::printable(label), "#");
        if (fresh)
            lines += has_file ? fmt::format("  {}[\"{}\"]\n", known->second, text)
                              : fmt::format("  {}([\"{}\"])\n", known->second, text);
        return known->second;
    };
    const auto file_node = [&](const service& home) { return node("file " + home.file, home.name(), true); };
    for (const service& home : services) {
        const std::string from = file_node(home);
        for (const link& call : home.links) {
            const std::string& callee = call.settings->facts.service;
            const std::string to =
                call.own ? node(fmt::format("own {} {}", from, call.settings->name), call.settings->name, false)
                : call.callee != nullptr ? file_node(*call.callee)
                                         : node("other " + callee, callee, false);
            if (call.has_callers()) {
                lines += fmt::format("  {} {}|\"{}, {}x\"| {}\n", from, call.is_hard() ? "==>" : "-->",
                                     time_span(call.worst_latency()), most_attempts(call.most_repeated().guards), to);
            }
            for (const config::queue_settings* queue : call.queues)
                lines += fmt::format("  {} -.->|\"queue {}\"| {}\n", from, inert(queue->name, "#"), to);
        }
    }
    return lines +
           "```\n\nA thick arrow is a call for which the file shows no full fallback, a thin one has one, and a dotted "
           "one is a queue. Labels give the worst-case latency and the most attempts for one call.\n\n";
}

std::string risk_table(const review& done) {
    std::vector<const finding*> ranked;
    for (const finding& each : done.found) ranked.push_back(&each);
    if (ranked.empty()) return "No rule found any.\n\n";
    std::ranges::sort(ranked, std::greater{}, [&done](const finding* each) {
        return std::tuple{!each->waived, each->rule->risk(), each->rule->impact, done.found.data() - each};
    });
    std::string table = "Open risks come first, ranked by impact times likelihood. Each rule has fixed grades.\n\n" +
                        table_head({"Rule", "Where", "Impact", "Likelihood", "Consequence", "Action"});
    for (const finding* each : ranked) {
        table += table_row({code(each->rule->name),
                            fmt::format("{}, {}", code(fmt::format("{}:{}", each->home().file, each->where().line)),
                                        code(each->path())),
                            std::string{name_of(each->rule->impact)}, std::string{name_of(each->rule->likelihood)},
                            each->consequence, each->waived ? "Accepted: " + inert(*each->waived, "&#") : each->fix});
    }
    return table + '\n';
}

std::string timeouts_in_words(const timeout_options& timeout) {
    return fmt::format("{} for an attempt, {} in all", time_span(in_seconds(std::min(timeout.attempt, timeout.total))),
                       time_span(in_seconds(timeout.total)));
}

std::string statuses_in_words(const std::vector<int>& statuses) {
    return statuses.empty() ? "none" : fmt::format("{}", fmt::join(statuses, ", "));
}

std::string retry_in_words(const pipeline_options& options) {
    if (tries(options) < 2) return "off";
    const retry_options& retry = options.retry;
    if (retry.is_auto()) {
        return fmt::format(
            "auto: up to {} attempts, after a failure within {} or to an endpoint not yet tried; jittered; a budget of "
            "{}",
            retry.attempts, time_span(auto_retry_patience), percent(*retry.budget));
    }
    return fmt::format("{} attempts; backoffs of about {} in all, {}; {}", retry.attempts,
                       time_span(backoffs_of(options).usual),
                       retry.delays.empty() && retry.jitter != jitter::none ? "jittered" : "not jittered",
                       retry.budget ? "a budget of " + percent(*retry.budget) : "no budget");
}

std::string breaker_in_words(const breaker_options& breaker) {
    if (breaker.enabled == off) return "off";
    if (breaker.is_auto()) {
        return "auto: refuses one kind of call, or all, only while none of them succeeds; probes often, and closes at "
               "the first success";
    }
    const int* calls = std::get_if<int>(&breaker.window);
    const std::string window =
        calls != nullptr ? counted(*calls, "call") : time_span(in_seconds(std::get<duration>(breaker.window)));
    std::vector<std::string> causes;
    if (breaker.failures) causes.push_back(counted(*breaker.failures, "failure") + " in a row");
    if (breaker.failure_rate || !breaker.failures)
        causes.push_back(fmt::format("{} failures over {}", percent(breaker.failure_rate.value_or(0.5)), window));
    if (breaker.slow.over)
        causes.push_back(fmt::format("{} of calls slower than {}", percent(breaker.slow.rate),
                                     time_span(in_seconds(*breaker.slow.over))));
    return fmt::format("opens for {} at {}", time_span(in_seconds(breaker.open_for)), fmt::join(causes, ", or at "));
}

std::string bulkhead_in_words(const config::dependency& settings) {
    const bulkhead_options& bulkhead = settings.options.bulkhead;
    if (bulkhead.enabled == off) return "off";
    const int* fixed = std::get_if<int>(&bulkhead.concurrent);
    return fmt::format("{}; {} may wait {}{}",
                       fixed != nullptr ? fmt::format("{} at once", *fixed)
                                        : "auto: no limit until there is a backlog, then a fair share for each caller",
                       bulkhead.queue_size(), time_span(in_seconds(bulkhead.longest_wait())),
                       settings.within.empty() ? "" : "; within " + code(settings.within));
}

std::string fallbacks_in_words(const config::route& route) {
    std::vector<std::string> steps;
    for (const config::fallback& fallback : route.fallbacks) {
        std::string step;
        if (const auto* stale = std::get_if<config::stale_fallback>(&fallback.action))
            step = fmt::format("an answer up to {} old", time_span(in_seconds(stale->max_age)));
        if (const auto* other = std::get_if<config::dependency_fallback>(&fallback.action))
            step = "a call to " + code(other->to);
        if (const auto* later = std::get_if<config::queue_fallback>(&fallback.action))
            step = "the queue " + code(later->name);
        if (const auto* page = std::get_if<config::static_response>(&fallback.action))
            step = fmt::format("a fixed {}", page->status);
        steps.push_back(step + (is_unconditional(fallback) ? "" : " for some requests"));
    }
    if (steps.empty()) return route.fails_fast ? "fails fast, by choice" : "fails";
    return fmt::format("{}", fmt::join(steps, ", or else "));
}

std::string dependency_section(const link& call) {
    const pipeline_options& options = call.guards;
    std::string text = fmt::format("### {}\n\n{}", code(call.settings->name), table_head({"Aspect", "Handling"}));
    const auto add = [&text](std::string aspect, std::string handling) {
        text += table_row({std::move(aspect), std::move(handling)});
    };
    add("Timeouts", timeouts_in_words(options.timeout));
    add("Retry", retry_in_words(options));
    if (const auto& listed = call.settings->failure_statuses) add("Failure statuses", statuses_in_words(*listed));
    for (const config::route* route : call.routes) {
        const std::string label = call.from->label_of(*route);
        const pipeline_options own = call.usage_by(*route).guards;
        if (route->timeout) add("Timeouts on " + label, timeouts_in_words(own.timeout));
        if (route->retry) add("Retry on " + label, retry_in_words(own));
        if (route->failure_statuses) add("Failure statuses on " + label, statuses_in_words(*route->failure_statuses));
    }
    add("Breaker", breaker_in_words(options.breaker));
    add("Bulkhead", bulkhead_in_words(*call.settings));
    if (options.rate.count > 0) add("Pacing", pace(per_second(options.rate)));
    if (options.throttle.enabled == on) add("Throttle", "follows the dependency's refusals");
    if (options.cool_down == on) add("Cool-down", "follows a 429's Retry-After");
    if (options.hedge.after || options.hedge.percentile)
        add("Hedging", fmt::format("{} attempts at once", options.hedge.attempts));
    if (options.quorum > 0) add("Quorum", fmt::format("{} of {} endpoints", options.quorum, options.endpoints.size()));
    if (call.has_callers()) {
        add("Worst-case latency",
            fmt::format("{}; about {} in a hang", time_span(call.worst_latency()), time_span(call.hang_time())));
        const auto traffic = call.traffic();
        const usage most = call.most_repeated();
        add("Load multiplier",
            fmt::format("{}x for one call; {}x in a lasting outage, {}{}", most_attempts(most.guards),
                        format_number(lasting_multiplier(most.guards, traffic.value_or(unbounded))),
                        traffic ? "at " + pace(*traffic) + " for each replica" : "under heavy traffic",
                        most.repeats ? "" : "; 1x for requests that were sent, which are not safe to repeat"));
    }
    for (const config::route* route : call.routes)
        add("On failure, " + call.from->label_of(*route), fallbacks_in_words(*route));
    for (const config::route* route : call.substitutes) add("Stands in on", call.from->label_of(*route));
    for (const config::queue_settings* queue : call.queues) {
        add("Queue " + code(queue->name), fmt::format("keeps up to {} messages for {}", queue->options.max_messages,
                                                      time_span(in_seconds(queue->options.retention))));
    }
    if (call.in_library()) add("On failure", "cannot tell: no route sends to it, so the code decides");
    return text + '\n';
}

std::string service_section(const review& done, const service& home) {
    std::string text = fmt::format("## Service {}\n\nFrom {}, with {}.\n\n{}", code(home.name()), code(home.file),
                                   counted(home.policy.service.replicas, "replica"),
                                   table_head({"Area", "Maturity", "Evidence", "Next step", "A file cannot tell"}));
    for (const maturity& rated : rate_maturity(home, done.found)) {
        text += table_row({std::string{rated.area}, rated.level ? fmt::format("{} of 5", *rated.level) : "cannot tell",
                           rated.evidence, rated.next_step, rated.cannot_tell});
    }
    text += '\n';
    for (const link& call : home.links) text += dependency_section(call);
    return text;
}

}  // namespace

std::string as_markdown(const review& done) {
    std::string text = "# Failure-handling record\n\n" + diagram(done.services) + "## Risks\n\n" + risk_table(done);
    for (const std::string& note : done.notes) text += "Note: " + note + ".\n\n";
    for (const service& home : done.services) text += service_section(done, home);
    text.pop_back();
    return text;
}

}  // namespace seawall::check
