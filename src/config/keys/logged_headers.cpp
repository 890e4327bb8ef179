// A header with a harmless name is still a secret if the policy uses it as one.
#include <optional>
#include <string>

#include <fmt/core.h>

#include "config/keys/consistency.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

class secret_uses {
public:
    secret_uses(const report& found, const std::string& header) : found_{found}, header_{header} {}

    // Empty if there is none.
    std::string first_in(const policy& loaded) const {
        if (header_ == "seawall-destination") return "a webhook's path is often its password, and `kind` has its host";
        for (const limit& each : loaded.limits) {
            if (std::string use = in_limit(each); !use.empty()) return use;
        }
        for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
            if (std::string use = in_route(loaded.routes[index], index); !use.empty()) return use;
        }
        for (const dependency& each : loaded.dependencies) {
            for (const net::header& line : each.headers.set) {
                const std::string path = fmt::format("dependencies.{}.headers.set.{}", each.name, line.name);
                if (lower_case(line.name) == header_ && found_.from_environment.contains(path))
                    return fmt::format("`{}` gives it a value from the environment", path);
            }
        }
        return {};
    }

private:
    bool is_it(const std::optional<request_key>& key) const {
        return key && key->from == request_key::source::header && lower_case(key->name) == header_;
    }

    std::string in_limit(const limit& checked) const {
        const std::string name = quote(checked.name);
        if (is_it(checked.key) && !checked.show_keys)
            return fmt::format("it is the key of the limit {}, which has no `show_keys: true`", name);
        if (checked.unless && is_it(checked.unless->value) && checked.unless->equals)
            return fmt::format("whoever knows its value is exempt from the limit {}", name);
        const std::string path = "limits." + checked.name;
        std::string use = checked.when ? in_condition(*checked.when, path + ".when") : "";
        return use.empty() && checked.unless ? in_condition(*checked.unless, path + ".unless") : use;
    }

    std::string in_route(const route& checked, std::size_t position) const {
        for (const net::header& line : checked.match_headers) {
            const std::string path = fmt::format("routes[{}].match_headers.{}", position, line.name);
            if (lower_case(line.name) == header_ && found_.from_environment.contains(path))
                return fmt::format("`{}` compares it with a value from the environment", path);
        }
        std::string use;
        for (std::size_t index = 0; index < checked.priorities.size() && use.empty(); ++index) {
            use = in_condition(checked.priorities[index].when,
                               fmt::format("routes[{}].priorities[{}].when", position, index));
        }
        for (std::size_t index = 0; index < checked.fallbacks.size() && use.empty(); ++index) {
            use = in_condition(checked.fallbacks[index].when,
                               fmt::format("routes[{}].fallback[{}].when", position, index));
        }
        return use;
    }

    std::string in_condition(const condition& when, const std::string& path) const {
        const auto& variable = found_.from_environment;
        const bool is_secret = variable.contains(path + ".equals") || variable.contains(path + ".contains");
        return is_secret && is_it(when.value) ? fmt::format("`{}` compares it with a value from the environment", path)
                                              : "";
    }

    const report& found_;
    const std::string& header_;
};

}  // namespace

void check_logged_headers(const policy& loaded, report& found) {
    for (const std::string& header : loaded.logged.headers) {
        const std::string use = secret_uses{found, header}.first_in(loaded);
        if (use.empty()) continue;
        found.add("logs.include",
                  fmt::format("the header {} may be a secret, and is never logged: {}", quote(header), use));
    }
}

}  // namespace seawall::config
