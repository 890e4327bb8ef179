// `faults.schedule` and `run.kill`.
#include <memory>

#include <fmt/core.h>

#include "config/keys/consistency.hpp"
#include "config/keys/keys.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

// H:MM or HH:MM, up to 24:00.
std::optional<std::chrono::minutes> time_of_day(std::string_view written) {
    std::string digits{trimmed(written)};
    if (digits.size() == 4) digits.insert(0, "0");
    if (digits.size() != 5 || digits[2] != ':') return std::nullopt;
    if (digits.erase(2, 1).find_first_not_of("0123456789") != std::string::npos) return std::nullopt;
    const int number = std::stoi(digits);
    if (number > 2400 || number % 100 > 59) return std::nullopt;
    return std::chrono::minutes{number / 100 * 60 + number % 100};
}

binding daily_hours(schedule_settings& into) {
    return scalar("hours", "hours of the day (such as 10:00-16:00)", "",
                  [&into](const std::string& written, const input& from) {
                      const std::size_t dash = written.find('-');
                      if (dash == std::string::npos) return false;
                      const auto first = time_of_day(written.substr(0, dash));
                      const auto last = time_of_day(written.substr(dash + 1));
                      if (!first || !last || *first == std::chrono::days{1}) return false;
                      if (first == last) from.refuse("ends when it begins; the whole day is 00:00-24:00");
                      into.from = *first;
                      into.until = *last;
                      return true;
                  });
}

binding day_of_week(int& into) {
    return choice(into, {{"mon", 1}, {"tue", 2}, {"wed", 3}, {"thu", 4}, {"fri", 5}, {"sat", 6}, {"sun", 0}});
}

binding schedule_keys(std::optional<schedule_settings>& into, bool lasts) {
    const auto draft = std::make_shared<schedule_settings>();
    binding days = list_of(draft->days, day_of_week).then([draft](const input& from) {
        if (from.items().empty()) from.refuse("needs at least one day");
    });
    std::vector<key> keys{
        {"hours", daily_hours(*draft), "The hours in which to act, in local time, such as `10:00-16:00`.", required},
        {"days", std::move(days).by_default("`mon` to `fri`"), "The days on which those hours begin."},
        {"every", period(draft->every), "The average pause. Each is random, from half to one and a half times this."},
    };
    if (lasts) keys.push_back({"for", period(draft->lasting), "How long the faults are injected each time."});
    return either({word("false"), section(std::move(keys)).then([&into, draft](const input&) { into = *draft; })})
        .by_default("`false`");
}

}  // namespace

binding fault_schedule_keys(std::optional<schedule_settings>& into) {
    return schedule_keys(into, true);
}

binding kill_schedule_keys(std::optional<schedule_settings>& into) {
    return schedule_keys(into, false);
}

void check_schedules(const policy& loaded, report& found) {
    for (const dependency& each : loaded.dependencies) {
        const auto path = [&each](const char* key) { return fmt::format("dependencies.{}{}", each.name, key); };
        if (each.run && each.run->kill && each.run->replicas.most < 2 && !found.is_faulty(path(".run.replicas")))
            found.add(path(".run.kill"), "`kill` needs at least 2 `replicas`, or each kill is an outage");
        if (!each.fault_schedule) continue;
        const fault_options& faults = each.options.faults;
        if (faults.enabled == on)
            found.add(path(".faults.enabled"), "`enabled` injects them all the time, so it cannot go with `schedule`");
        const auto is_given = [&](const char* key) { return found.positions.contains(path(key)); };
        if (!is_given(".faults.errors") && !is_given(".faults.latency") && !is_given(".faults.wrong_results"))
            found.add(path(".faults.schedule"),
                      "there is nothing to inject: give `errors`, `latency` or `wrong_results`");
    }
}

}  // namespace seawall::config
