// `register`.
#include <memory>

#include "config/keys/consistency.hpp"
#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

binding registered_name(std::string& into) {
    return text(into).then([&into](const input& from) {
        if (!is_name(into)) from.refuse(std::string{name_form});
    });
}

// An IPv6 address may come without brackets, as Kubernetes gives a pod's.
binding announced_host(std::string& into) {
    return scalar("host", "a host name or an IP address, without a port", "",
                  [&into](const std::string& written, const input& from) {
                      const std::string host = lower_case(trimmed(written));
                      const bool bare_v6 = host.find(':') != std::string::npos && !host.starts_with('[');
                      const auto parsed = endpoint_at("http://" + (bare_v6 ? '[' + host + ']' : host) + ":1");
                      if (!parsed || !parsed->base_path.empty()) return false;
                      into = parsed->address.host;
                      if (into == "0.0.0.0" || into == "::")
                          from.refuse("must be an address that callers can connect to");
                      return true;
                  });
}

binding registration_keys(register_settings& into, const defined_names& names) {
    binding consul = section({
        {"url", secret_url(into.url), "The agent's HTTP address.", required},
        {"service", registered_name(into.name), "The service name to register under.", required},
        {"tags", list_of(into.tags, [](std::string& tag) { return text(tag); }), "This instance's tags."},
        {"headers", header_map(into.headers), "Headers to send to Consul, such as `X-Consul-Token`."},
        {"ca_file", file_path(into.ca_file), "A file of CA certificates to trust instead of the system's."},
    });
    binding eureka = section({
        {"url", secret_url(into.url), "The service URL, which usually ends in `/eureka`.", required},
        {"app", registered_name(into.name), "The application name to register under.", required},
        {"headers", header_map(into.headers), "Headers to send to Eureka, such as `Authorization`."},
        {"ca_file", file_path(into.ca_file), "A file of CA certificates to trust instead of the system's."},
    });
    binding ttl = period(into.ttl).then([&into](const input& from) {
        if (into.ttl < std::chrono::seconds{1} || into.ttl > std::chrono::hours{1})
            from.refuse("must be from 1s to 1h");
    });
    return section({
                       {"consul", std::move(consul), "Registers as a service in Consul."},
                       {"eureka", std::move(eureka), "Registers as an application in Eureka."},
                       {"address", announced_host(into.address), "The host name or IP address that callers should use.",
                        required},
                       {"port", count(into.port, 1, 65535).by_default("the listener's"),
                        "The port that callers should use."},
                       {"listener", name_from("listen", names.listeners, into.listener),
                        "The listener to register, if there are several."},
                       {"ttl", std::move(ttl),
                        "How long the entry remains after a crash. It is renewed three times in this period."},
                   })
        .then([&into](const input& from) {
            if (from.has("consul") == from.has("eureka")) from.refuse("needs exactly one of `consul` and `eureka`");
            if (from.has("eureka")) into.with = register_settings::registry::eureka;
        });
}

}  // namespace

binding register_keys(std::optional<register_settings>& into, const defined_names& names) {
    const auto draft = std::make_shared<register_settings>();
    return either(
               {word("false"), registration_keys(*draft, names).then([&into, draft](const input&) { into = *draft; })})
        .by_default("`false`");
}

void check_registration(policy& loaded, report& found) {
    if (!loaded.registration) return;
    // Callers need a moment to learn that the entry is gone.
    if (!found.positions.contains("drain.delay")) loaded.drain.delay = std::chrono::seconds{5};
    std::string& name = loaded.registration->listener;
    if (loaded.listeners.size() == 1) name = loaded.listeners.front().name;
    const listener* announced = find_named(loaded.listeners, name);
    if (announced == nullptr) {
        found.add("register.listener", "`listener` is required, because there are several");
    } else if (!announced->address.path.empty()) {
        found.add("register.listener", "a Unix socket cannot be announced");
    }
}

}  // namespace seawall::config
