#include "config/keys/load.hpp"

#include <cstdlib>
#include <set>
#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "config/keys/consistency.hpp"
#include "config/keys/keys.hpp"
#include "config/keys/sockets.hpp"
#include "config/keys/website_keys.hpp"
#include "config/parse/document.hpp"
#include "config/parse/text.hpp"

namespace seawall::config {
namespace {

std::vector<std::string> names_under(const node& root, std::string_view home) {
    std::vector<std::string> names;
    if (const node* defined = root.find(home); defined != nullptr && defined->is == node::kind::map) {
        for (const node::child& entry : defined->children) names.push_back(entry.key);
    }
    return names;
}

policy read_policy(const node& root, report& found) {
    const defined_names names{names_under(root, "listen"), names_under(root, "limits"), names_under(root, "bulkheads"),
                              names_under(root, "dependencies"), names_under(root, "queues")};
    policy loaded;
    read_value(input{root, found}, policy_keys(loaded, names));
    return loaded;
}

// Any variable that the policy uses outside a dependency's `run` may be a secret, but for those that every process has.
std::set<std::string> withheld_from(const dependency& supervised, const report& found) {
    const std::string own = "dependencies." + supervised.name + ".run.";
    std::set<std::string> names{"SEAWALL_ADMIN_TOKEN"};
    for (const auto& [path, name] : found.variables) names.insert(name);
    for (const auto& [path, name] : found.variables) {
        if (path.starts_with(own)) names.erase(name);
    }
    for (const char* name : {"HOME", "HOSTNAME", "LANG", "LOGNAME", "PATH", "PWD", "SHELL", "TMPDIR", "TZ", "USER"}) {
        names.erase(name);
    }
    return names;
}

}  // namespace

policy load_file(const std::filesystem::path& file, unset_variables unset) {
    policy loaded = load_without_pages(file, unset);
    read_pages(loaded, file);
    return loaded;
}

policy load_without_pages(const std::filesystem::path& file, unset_variables unset) {
    policy loaded = load_text(read_file(file), file.string(), unset);
    if (loaded.service.name.empty()) loaded.service.name = file.stem().string();
    loaded.service.file = std::filesystem::absolute(file);
    place_sockets(loaded, file);
    const std::filesystem::path folder = std::filesystem::absolute(file).parent_path();
    for (std::string* path : tls_paths(loaded)) {
        if (!path->empty()) *path = folder / *path;
    }
    for (std::string* path :
         {&loaded.state_dir, &loaded.store.ca_file, &loaded.jwt.public_key_file, &loaded.jwt.ca_file}) {
        if (!path->empty()) *path = folder / *path;
    }
    for (std::string* path : page_paths(loaded)) *path = folder / *path;
    anchor_paths(loaded.telemetry, folder);
    for (dependency& each : loaded.dependencies) {
        if (each.run) each.run->launch.folder = folder / each.run->launch.folder;
        if (each.discover && each.discover->from == discovery_settings::source::file)
            each.discover->name = folder / each.discover->name;
    }
    return loaded;
}

policy load_text(std::string_view text, const std::string& name, unset_variables unset) {
    report found{name};
    found.allow_unset = unset == unset_variables::allowed;
    const auto root = parse_document(text, found);
    policy loaded = read_policy(*root, found);
    check_consistency(loaded, found);

    // The engine names one fault at a time. Reading again leaves the faulty keys out, which brings up the next.
    check_options(loaded, found);
    for (std::size_t known = 0; known < found.faulty_paths() && !found.is_full();) {
        known = found.faulty_paths();
        check_options(read_policy(*root, found), found);
    }
    found.throw_if_any();
    loaded.positions = std::move(found.positions);
    loaded.from_environment = std::move(found.from_environment);
    loaded.unread = std::move(found.unread);
    for (dependency& each : loaded.dependencies) {
        if (each.facts.service.empty()) each.facts.service = each.name;
        if (each.run) each.run->withheld = withheld_from(each, found);
    }
    return loaded;
}

policy single_dependency(const std::string& url, const std::optional<std::string>& listen,
                         const std::optional<std::string>& admin) {
    boost::json::object file;
    if (listen) file["listen"] = *listen;
    if (admin == "off" || admin == "false") {
        file["admin"] = false;
    } else if (admin) {
        boost::json::object& port = file["admin"].emplace_object();
        port["listen"] = *admin;
        const char* token = std::getenv("SEAWALL_ADMIN_TOKEN");
        if (token != nullptr && *token != 0) port["token"] = "${SEAWALL_ADMIN_TOKEN}";
    }
    file["dependencies"].emplace_object()["upstream"].emplace_object()["endpoints"] = url;
    file["routes"] = boost::json::object{{"to", "upstream"}};
    const std::string lower = lower_case(trimmed(url));
    if (!lower.starts_with("tcp") && !lower.starts_with("tls")) file["routes"].as_object()["prefix"] = "/";
    try {
        return load_text(boost::json::serialize(file));
    } catch (const bad_file& refused) {
        std::vector<problem> problems;
        for (const problem& found : refused.problems()) {
            const bool about_admin = found.path.starts_with("admin");
            const bool about_listening = about_admin || found.path.starts_with("listen");
            const bool about_token = about_admin && found.cause.find("token") != std::string::npos;
            problems.push_back({.file = about_admin && admin ? "--admin"
                                        : about_listening    ? "--listen"
                                                             : "--to",
                                .cause = found.cause + (about_token ? " (set SEAWALL_ADMIN_TOKEN)" : "")});
        }
        throw bad_file{std::move(problems)};
    }
}

}  // namespace seawall::config
