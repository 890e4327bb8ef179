#include <memory>
#include <string>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/parse/text.hpp"
#include "redis_url/address.hpp"

namespace seawall::config {
namespace {

binding store_url(std::string& into) {
    return scalar("URL", "a Redis URL", "", [&into](const std::string& written, const input& from) {
        into = trimmed(written);
        // The text may hold a password, so it is not shown.
        if (store::parse_url(into)) return true;
        const bool logs_in = into.find('@') != std::string::npos;
        from.refuse("must be " + std::string{store::url_form} +
                    (logs_in ? "; " + std::string{store::password_advice} : ""));
        return true;
    });
}

binding stored_cache_keys(std::optional<stored_cache_settings>& into) {
    const auto given = std::make_shared<stored_cache_settings>();
    const auto turn_on = [&into, given] { into = *given; };
    binding settings = section({
        {"max_bytes", size(given->max_bytes, std::uint64_t{64} * 1024),
         "The maximum size of this service's responses in the store."},
        {"timeout", period(given->timeout), "How long to wait for a stored response, before continuing without it."},
    });
    return either(
               {word("true", turn_on), word("false"), std::move(settings).then([turn_on](const input&) { turn_on(); })})
        .by_default("`false`");
}

binding signing_secret(std::string& into) {
    return text(into).then([&into](const input& from) {
        into = std::string{trimmed(into)};
        if (!signing_key_in(into)) from.refuse("must be `whsec_` and then 24 to 64 bytes in base64");
    });
}

binding signing_keys(std::optional<signing_settings>& into) {
    const auto given = std::make_shared<signing_settings>();
    const auto turn_on = [&into, given] { into = *given; };
    binding settings = section({
        {"secrets", list_of(given->secrets, signing_secret),
         "The secrets for messages with no `Seawall-Signing-Secret`. Each adds a signature, so that you can rotate "
         "them."},
    });
    const auto check = [given, turn_on](const input& from) {
        if (given->secrets.size() > signing_settings::max_secrets) from.refuse("takes 8 secrets at most");
        turn_on();
    };
    return either({word("true", turn_on), word("false"), std::move(settings).then(check)}).by_default("`false`");
}

binding replica_count(std::optional<int>& into) {
    const auto given = std::make_shared<int>();
    return count(*given)
        .then([&into, given](const input&) { into = *given; })
        .by_default("all with Sentinel, 1 with Cluster; otherwise, or with `accept_loss`, 0");
}

void check_store(const input& from, const store_settings& given) {
    const auto where = store::parse_url(given.url);
    if (!where) return;
    if (from.has("ca_file") && !where->tls) from.refuse("`ca_file` goes only with `rediss://`");
    if (!store::parse_url(given.url, given.password))
        from.refuse("give the password in `url` or in `password`, not in both");
    if (from.has("sentinel_password") && where->kind != store::server_kind::sentinel)
        from.refuse("`sentinel_password` goes only with `redis+sentinel://`");
    if (from.has("sentinel_user") && !from.has("sentinel_password"))
        from.refuse("`sentinel_user` goes only with `sentinel_password`");
}

}  // namespace

binding file_path(std::string& into) {
    return text(into).then([&into](const input& from) {
        if (into.empty() || into.find('\0') != std::string::npos) from.refuse("must be a path");
    });
}

binding store_keys(store_settings& into) {
    return either({
        store_url(into.url),
        section(
            {
                {"url", store_url(into.url),
                 "`redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]`, or `rediss://` for TLS. Sentinel is "
                 "`redis+sentinel://HOST,HOST/NAME`, and Cluster is `redis+cluster://HOST,HOST`.",
                 required},
                {"password", text(into.password),
                 "The password, without percent-encoding. The URL may then have a user, but no password."},
                {"ca_file", file_path(into.ca_file),
                 "For TLS: a file of CA certificates to trust instead of the system's."},
                {"accept_loss", flag(into.accept_loss),
                 "Allows queues in a server whose persistence or eviction settings can lose writes."},
                {"timeout", period(into.timeout),
                 "How long to wait for a shared rate limit's count, before using the local count."},
                {"wait_for_replicas", replica_count(into.wait_for_replicas),
                 "How many replicas must have a message before it gets 202."},
                {"sentinel_user", text(into.sentinel_user), "The user for `sentinel_password`."},
                {"sentinel_password", text(into.sentinel_password),
                 "The sentinels' password, if it is not the server's."},
                {"cache", stored_cache_keys(into.cache), "Also keeps responses for `cache` and `stale` in the store."},
            })
            .then([&into](const input& from) { check_store(from, into); }),
    });
}

binding queue_keys(queue_settings& into, const defined_names& names) {
    queue_options& options = into.options;
    return section(
               {
                   {"to", name_from("dependencies", names.dependencies, into.to),
                    "The dependency that gets the messages.", required},
                   {"quarantine", name_from("dependencies", names.dependencies, into.quarantine),
                    "The last-resort dependency, which is tried once before a message is quarantined."},
                   {"caller", caller_key(into.caller.emplace()).by_default("the request's headers"),
                    "What identifies a caller, so that different callers' idempotency keys do not collide."},
                   {"concurrency", count(options.concurrency, 1),
                    "Concurrent deliveries; for each host, if the dependency has `destinations`. 1 keeps messages in "
                    "order while deliveries succeed."},
                   {"batch", count(options.batch, 1), "How many messages to claim from the store at once."},
                   {"rate", frequency(options.rate), "Paces deliveries evenly, up to this rate."},
                   {"attempts", count(options.attempts, 1),
                    "Failures that count against a message before it is quarantined."},
                   {"delays",
                    list_of(options.delays, [](duration& item) { return delay(item); })
                        .by_default("`[10s, 30s, 1m, 2m, 5m]`"),
                    "The delays between a message's attempts. The last one repeats."},
                   {"retention", period(options.retention), "How long a message may wait before it is quarantined."},
                   {"keep_delivered", delay(options.keep_delivered),
                    "How long to keep a delivered message's response and idempotency key, up to `retention`."},
                   {"max_messages", large_count(options.max_messages, 1),
                    "The maximum number of waiting and quarantined messages."},
                   {"max_message", size(options.max_message), "The maximum size of a message's body."},
                   {"max_bytes", size(options.max_bytes, 1),
                    "The maximum total size of waiting and quarantined messages."},
                   {"sign", signing_keys(into.sign), "Signs each delivery by the Standard Webhooks scheme."},
                   waiver_key(into.waivers),
               })
        .then([&into](const input& from) {
            if (!from.has("caller")) into.caller.reset();
        });
}

}  // namespace seawall::config
