#include <utility>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"

namespace seawall::config {
namespace {

std::vector<key> certificate_keys(certificate& into) {
    return {
        {"cert", file_path(into.cert), "A PEM file with the certificate, followed by its chain.", required},
        {"key", file_path(into.key), "A PEM file with the private key, which must have no passphrase.", required},
    };
}

}  // namespace

binding server_tls_keys(server_tls& into) {
    std::vector<key> keys = certificate_keys(into.own);
    keys.push_back({"others", list_of(into.others, [](certificate& item) { return section(certificate_keys(item)); }),
                    "More certificates, chosen by the server name that the caller asks for (SNI)."});
    keys.push_back({"client_ca_file", file_path(into.client_ca_file),
                    "Requires a client certificate from one of these CAs (mutual TLS)."});
    return section(std::move(keys));
}

binding client_tls_keys(client_tls& into) {
    return section(
               {
                   {"ca_file", file_path(into.ca_file), "A file of CA certificates to trust instead of the system's."},
                   {"server_name", host_name(into.server_name).by_default("the endpoint's host"),
                    "The server name to send (SNI), which the certificate must match."},
                   {"verify", flag(into.verify),
                    "Verifies the certificate. With `false`, anyone can impersonate the server."},
                   {"cert", file_path(into.own.cert), "A PEM file with a client certificate, followed by its chain."},
                   {"key", file_path(into.own.key), "A PEM file with the private key, which must have no passphrase."},
               })
        .then([&into](const input& from) {
            into.given = true;
            std::string& name = into.server_name;
            if (name.starts_with('[')) name = name.substr(1, name.size() - 2);
            if (from.has("cert") != from.has("key")) from.refuse("`cert` and `key` go together");
            if (from.has("ca_file") && !into.verify) from.refuse("`ca_file` has no effect with `verify: false`");
        });
}

std::vector<std::string*> tls_paths(policy& loaded) {
    std::vector<std::string*> paths;
    if (loaded.registration) paths.push_back(&loaded.registration->ca_file);
    for (listener& each : loaded.listeners) {
        if (!each.tls) continue;
        paths.insert(paths.end(), {&each.tls->own.cert, &each.tls->own.key, &each.tls->client_ca_file});
        for (certificate& other : each.tls->others) paths.insert(paths.end(), {&other.cert, &other.key});
    }
    for (dependency& each : loaded.dependencies) {
        paths.insert(paths.end(), {&each.tls.own.cert, &each.tls.own.key, &each.tls.ca_file});
        if (!each.discover) continue;
        client_tls& registry = each.discover->tls;
        paths.insert(paths.end(), {&registry.own.cert, &registry.own.key, &registry.ca_file});
    }
    return paths;
}

}  // namespace seawall::config
