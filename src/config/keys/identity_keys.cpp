#include <algorithm>
#include <string>
#include <vector>

#include <boost/url/parse.hpp>
#include <fmt/core.h>

#include "config/keys/consistency.hpp"
#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

binding hmac_secret(std::string& into) {
    return text(into).then([&into](const input& from) {
        if (into.empty()) from.refuse("must not be empty");
        // Anyone could then sign with it.
        if (into.find("-----BEGIN") != std::string::npos) from.refuse("is a PEM key; put it in a `public_key_file`");
    });
}

binding algorithm_name(std::string& into) {
    std::vector<binding> words;
    words.reserve(jwt_algorithms.size());
    for (const std::string_view name : jwt_algorithms) {
        words.push_back(word(name, [&into, name] { into = name; }));
    }
    return either(std::move(words)).by_default("by the key");
}

binding issuer_list(std::vector<std::string>& into) {
    return list_of(into, [](std::string& item) { return text(item); })
        .by_default("any")
        .then([&into](const input& from) {
            if (into.empty()) from.refuse("is empty; leave the key out to accept any");
        });
}

binding audience_list(std::vector<std::string>& into) {
    return list_of(into, [](std::string& item) { return text(item); })
        .by_default("`any`, but required with `jwks_url`")
        .then([&into](const input& from) {
            if (into.empty()) return from.refuse("is empty; write `audience: any` to accept any");
            if (std::ranges::count(into, "any") == 0) return;
            if (into.size() > 1) return from.refuse("`any` cannot be listed with others");
            into.clear();
        });
}

void check_jwt(const input& from, const jwt_settings& given) {
    if (int{from.has("secret")} + int{from.has("public_key_file")} + int{from.has("jwks_url")} != 1) {
        return from.refuse("needs exactly one of `secret`, `public_key_file` and `jwks_url`");
    }
    if (!given.algorithm.empty() && given.algorithm.starts_with("HS") != from.has("secret")) {
        from.found().add(from.path_of("algorithm"),
                         "a `secret` goes with HS256, HS384 or HS512, and a public key with the others");
    }
    for (const char* name : {"refresh", "ca_file"}) {
        if (from.has(name) && !from.has("jwks_url"))
            from.found().add(from.path_of(name), literal(name) + " goes only with `jwks_url`");
    }
    if (from.has("jwks_url") && !from.has("audience")) {
        from.found().add(from.path_of("jwks_url"),
                         "needs `audience`, or a token for any other application of this issuer would pass; "
                         "add `audience:` with the `aud` of your tokens, or `audience: any`");
    }
    if (given.refresh < std::chrono::seconds{1}) from.found().add(from.path_of("refresh"), "must be at least 1s");
}

bool is_claim(const std::optional<request_key>& key) {
    return key && key->from == request_key::source::claim;
}

bool needs_identity(const limit& checked) {
    return checked.applies_to != audience::all || is_claim(checked.key) ||
           (checked.when && is_claim(checked.when->value)) || (checked.unless && is_claim(checked.unless->value));
}

// The paths of the keys that make the route read tokens.
std::vector<std::string> token_readers(const policy& loaded, const route& checked, const std::string& path) {
    std::vector<std::string> readers;
    const auto add_queue = [&](const std::string& name) {
        const queue_settings* found = find_named(loaded.queues, name);
        if (found != nullptr && is_claim(found->caller)) readers.push_back(fmt::format("queues.{}.caller", name));
    };
    const auto add_dependency = [&](const std::string& name) {
        const dependency* found = find_named(loaded.dependencies, name);
        if (found != nullptr && is_claim(found->hash_by))
            readers.push_back(fmt::format("dependencies.{}.balance.hash", name));
    };
    if (checked.queue.empty()) add_dependency(checked.to);
    add_queue(checked.queue);
    if (is_claim(checked.share_by)) readers.push_back(path + ".share_by");
    if (checked.canary) {
        if (is_claim(checked.canary->by)) readers.push_back(path + ".canary.by");
        add_dependency(checked.canary->to);
    }
    for (const std::string& name : checked.limits) {
        const limit* found = find_named(loaded.limits, name);
        if (found == nullptr) continue;
        if (needs_identity(*found)) readers.push_back("limits." + name);
        add_queue(found->overflow);
    }
    for (std::size_t index = 0; index < checked.fallbacks.size(); ++index) {
        const fallback& choice = checked.fallbacks[index];
        if (const auto* other = std::get_if<dependency_fallback>(&choice.action)) add_dependency(other->to);
        if (const auto* later = std::get_if<queue_fallback>(&choice.action)) add_queue(later->name);
        if (is_claim(choice.when.value)) readers.push_back(fmt::format("{}.fallback[{}].when", path, index));
    }
    for (std::size_t index = 0; index < checked.priorities.size(); ++index) {
        if (is_claim(checked.priorities[index].when.value))
            readers.push_back(fmt::format("{}.priorities[{}].when", path, index));
    }
    return readers;
}

}  // namespace

binding identity_keys(jwt_settings& into) {
    binding jwt =
        section({
                    {"secret", hmac_secret(into.secret), "The shared secret that signs tokens. Use at least 32 bytes."},
                    {"public_key_file", file_path(into.public_key_file),
                     "Instead of `secret`: a PEM file of public keys or certificates. A reload reads it again."},
                    {"jwks_url", secret_url(into.jwks_url), "Instead of `secret`: the URL of a JSON Web Key Set."},
                    {"algorithm", algorithm_name(into.algorithm), "The only algorithm that is accepted."},
                    {"issuer", issuer_list(into.issuers), "A token's `iss` must be one of these."},
                    {"audience", audience_list(into.audiences),
                     "A token's `aud`, or without one its `client_id`, must hold one of these. `any` accepts all."},
                    {"leeway", delay(into.leeway), "The clock skew to allow, for `exp` and `nbf`."},
                    {"refresh", period(into.refresh), "With `jwks_url`: how often the keys are fetched."},
                    {"ca_file", file_path(into.ca_file),
                     "With `jwks_url`: a file of CA certificates to trust instead of the system's."},
                })
            .then([&into](const input& from) { check_jwt(from, into); });
    return section({{"jwt", std::move(jwt), "How bearer tokens are verified.", required}}).then([&into](const input&) {
        into.enabled = true;
    });
}

binding challenge_url(std::string& into) {
    return scalar("URL", "a path or a URL, with spaces and non-ASCII text percent-encoded", "",
                  [&into](const std::string& written, const input&) {
                      into = trimmed(written);
                      const bool leads_somewhere =
                          into.starts_with('/') || into.starts_with("http://") || into.starts_with("https://");
                      return leads_somewhere && boost::urls::parse_uri_reference(into).has_value();
                  });
}

void check_identity(policy& loaded, report& found) {
    const bool has_keys = loaded.jwt.enabled || found.is_faulty("identity");
    const std::string complaint = "this needs the top-level key `identity`, to verify tokens with";
    for (const limit& each : loaded.limits) {
        const std::string path = "limits." + each.name;
        if (!has_keys && needs_identity(each)) found.add(path, complaint);
        if (each.applies_to == audience::anonymous && is_claim(each.key))
            found.add(path + ".key", "an anonymous caller has no claims");
    }
    for (std::size_t index = 0; index < loaded.routes.size(); ++index) {
        route& each = loaded.routes[index];
        const std::string path = fmt::format("routes[{}]", index);
        std::vector<std::string> readers = token_readers(loaded, each, path);
        if (each.auth != auth_mode::none && readers.empty()) readers.push_back(path + ".auth");
        if (each.auth == auth_mode::none && !readers.empty()) each.auth = auth_mode::optional;
        for (const std::string& reader : readers) {
            if (!has_keys && !found.is_faulty(reader)) found.add(reader, complaint);
        }
        for (const std::string& name : each.observed_limits) {
            if (!has_keys || each.auth != auth_mode::none || !needs_identity(*find_named(loaded.limits, name)))
                continue;
            found.add(path + ".limits",
                      fmt::format("the observed limit {} needs tokens to be checked, and that refuses bad ones; "
                                  "write `auth: optional` on this route to agree to it",
                                  quote(name)));
        }
    }
}

}  // namespace seawall::config
