#include <algorithm>
#include <memory>

#include <fmt/core.h>

#include "config/keys/http_bindings.hpp"
#include "config/keys/keys.hpp"
#include "config/model/credentials.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

binding sent_headers(std::map<std::string, std::string>& into) {
    const auto read = std::make_shared<net::header_list>();
    return header_map(*read).then([read, &into](const input&) {
        for (const auto& [name, value] : *read) into[name] = value;
    });
}

binding logged_field(logged_fields& into) {
    static constexpr std::size_t most_headers = 16;
    const auto name = std::make_shared<std::string>();
    return either({
        word("path", [&into] { into.path = true; }),
        word("client", [&into] { into.client = true; }),
        header_source(*name).then([&into, name](const input& from) {
            if (is_credential(*name))
                return from.refuse(from.shown() + " looks like a credential, and is never logged");
            if (std::ranges::count(into.headers, lower_case(*name)) > 0)
                return from.refuse(from.shown() + " is listed twice");
            if (into.headers.size() == most_headers)
                return from.refuse(fmt::format("at most {} headers can be logged", most_headers));
            into.headers.push_back(lower_case(*name));
        }),
    });
}

binding logged_field_list(logged_fields& into) {
    return list(logged_field(into).shape, [&into] { into = {}; }, [&into] { return logged_field(into); });
}

}  // namespace

binding log_keys(log_options& into, logged_fields& included) {
    return section({
                       {"events", text(into.events), "The file for the JSON log of events, or `stdout`."},
                       {"requests", text(into.requests), "The file for the JSON log of requests, or `stdout`."},
                       {"include", logged_field_list(included),
                        "Extra fields for the request log: the path, the client's address, or a header that is not a "
                        "credential."},
                       {"max_size", size(into.max_size, kibibyte), "The size at which a file is rotated."},
                       {"keep", count(into.keep, 0, 100),
                        "How many rotated files of each log are kept. They are compressed."},
                   })
        .then([&into](const input& from) {
            if (into.events.empty() && into.requests.empty()) {
                from.refuse("needs `events` or `requests`, to say where to write");
            } else if (into.events == into.requests && into.events != "stdout") {
                from.refuse("`events` and `requests` need a file each");
            } else if (into.requests.empty() && from.has("include")) {
                from.found().add(from.path_of("include"), "`include` goes only with `requests`");
            }
        });
}

binding trace_keys(trace_options& into) {
    return section({
        {"collector", secret_url(into.collector), "The OTLP/HTTP endpoint. Without a path, `/v1/traces` is added.",
         required},
        {"sample", share(into.sample).then([&into](const input& from) {
             if (into.sample > 1) from.refuse("must be at most 100%");
         }),
         "The share of new traces to export. A caller's trace keeps its own sampling decision."},
        {"service", text(into.service).by_default(literal(into.service)), "The `service.name` of the spans."},
        {"headers", sent_headers(into.headers), "Headers to send with each export, such as an API key."},
        {"ca_file", text(into.ca_file), "A file of CA certificates to trust instead of the system's."},
    });
}

binding alert_keys(alert_options& into) {
    return section({
        {"webhook", secret_url(into.webhook), "Where alerts are posted: a chat tool's webhook, or your own.", required},
        {"format",
         choice(into.format, {{"auto", alert_format::automatic},
                              {"json", alert_format::json},
                              {"slack", alert_format::slack},
                              {"discord", alert_format::discord},
                              {"google-chat", alert_format::google_chat},
                              {"teams", alert_format::teams}}),
         "The message format. `auto` detects it from the URL."},
        {"group_for", delay(into.group_for), "Alerts within this time are grouped into one message."},
        {"headers", sent_headers(into.headers), "Headers to send with each alert, such as a token."},
        {"ca_file", text(into.ca_file), "A file of CA certificates to trust instead of the system's."},
    });
}

void anchor_paths(telemetry_options& options, const std::filesystem::path& folder) {
    for (std::string* path : {&options.logs.events, &options.logs.requests}) {
        if (!path->empty() && *path != "stdout") *path = folder / *path;
    }
    for (std::string* path : {&options.traces.ca_file, &options.alerts.ca_file}) {
        if (!path->empty()) *path = folder / *path;
    }
}

}  // namespace seawall::config
