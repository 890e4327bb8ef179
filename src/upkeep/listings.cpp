#include "upkeep/listings.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/core.h>

#include "config/keys/http_bindings.hpp"
#include "config/parse/text.hpp"
#include "http/text.hpp"

namespace seawall::upkeep {
namespace {

using discovery_source = config::discovery_settings::source;

// A string or a number, as text; empty if it is missing. Registries differ in which of the two they send.
std::string text_at(const boost::json::value& within, std::string_view pointer) {
    boost::system::error_code missing;
    const boost::json::value* found = within.find_pointer(pointer, missing);
    if (found == nullptr || found->is_null()) return {};
    return found->is_string() ? std::string{found->get_string()} : boost::json::serialize(*found);
}

source_listing list_from_consul(const config::discovery_settings& settings, const boost::json::value& answer) {
    if (!answer.is_array()) throw std::runtime_error{"the answer is not a list of instances"};
    source_listing list;
    for (const boost::json::value& instance : answer.get_array()) {
        const std::string own = text_at(instance, "/Service/Address");
        auto found = endpoint_from(settings, own.empty() ? text_at(instance, "/Node/Address") : own,
                                   text_at(instance, "/Service/Port"), list);
        if (!found) continue;
        const std::uint64_t weight = http::parse_number(text_at(instance, "/Service/Weights/Passing")).value_or(1);
        found->weight = static_cast<int>(std::clamp<std::uint64_t>(weight, 1, max_weight));
        add_once(list.found, std::move(*found));
    }
    return in_order(std::move(list), "no instance is passing");
}

source_listing list_from_eureka(const config::discovery_settings& settings, const boost::json::value& answer) {
    boost::system::error_code missing;
    const boost::json::value* instances = answer.find_pointer("/application/instance", missing);
    if (instances == nullptr) throw std::runtime_error{"the answer has no `application.instance`"};
    const bool secure = settings.scheme == "https" || settings.scheme == "tls";
    source_listing list;
    const auto add = [&](const boost::json::value& instance) {
        if (text_at(instance, "/status") != "UP") return;
        const auto found = endpoint_from(settings, text_at(instance, "/ipAddr"),
                                         text_at(instance, secure ? "/securePort/$" : "/port/$"), list);
        if (found) add_once(list.found, *found);
    };
    // A lone instance may come without a list around it.
    if (instances->is_array()) {
        std::ranges::for_each(instances->get_array(), add);
    } else {
        add(*instances);
    }
    return in_order(std::move(list), "no instance is UP");
}

// A file that is being rewritten in place would read as a shorter list. This waits, for a second at most.
void wait_until_unchanged(const std::filesystem::path& file) {
    constexpr std::chrono::milliseconds quiet{200};
    for (int turn = 0; turn < 5; ++turn) {
        std::error_code error;
        const auto changed = std::filesystem::last_write_time(file, error);
        if (error || std::chrono::abs(std::chrono::file_clock::now() - changed) >= quiet) return;
        std::this_thread::sleep_for(quiet);
    }
}

}  // namespace

std::optional<config::endpoint> endpoint_from(const config::discovery_settings& settings, const std::string& host,
                                              const std::string& port, source_listing& list) {
    const std::string authority = (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + port;
    auto parsed = config::endpoint_at(settings.scheme + "://" + authority + settings.base_path);
    if (parsed && authority.find('/') == std::string::npos) return parsed;
    list.skipped = config::quote(authority) + " is not an address";
    return std::nullopt;
}

void add_once(endpoint_list& list, config::endpoint found) {
    if (std::ranges::count(list, found.url, &config::endpoint::url) > 0) return;
    if (list.size() == max_discovered)
        throw std::runtime_error{fmt::format("it lists over {} endpoints", max_discovered)};
    list.push_back(std::move(found));
}

source_listing in_order(source_listing list, const char* if_empty) {
    if (list.found.empty()) throw std::runtime_error{list.skipped.empty() ? if_empty : list.skipped};
    std::ranges::sort(list.found, {}, &config::endpoint::url);
    return list;
}

endpoint_list list_from_file(const config::discovery_settings& settings) {
    constexpr std::uintmax_t max_size = std::uintmax_t{1024} * 1024;
    wait_until_unchanged(settings.name);
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(settings.name, error);
    if (error) throw std::runtime_error{"the file cannot be read: " + error.message()};
    if (size > max_size) throw std::runtime_error{"the file is over 1MiB"};
    std::ifstream lines{settings.name};
    if (!lines) throw std::runtime_error{"the file cannot be opened"};

    endpoint_list list;
    std::size_t number = 0;
    for (std::string line; std::getline(lines, line);) {
        ++number;
        const std::string written{config::trimmed(std::string_view{line}.substr(0, line.find_first_of("#\r")))};
        if (written.empty()) continue;
        const bool bare = net::parse_address(written).has_value();
        const auto parsed =
            config::endpoint_at(bare ? settings.scheme + "://" + written + settings.base_path : written, true);
        if (!parsed) throw std::runtime_error{fmt::format("line {} is neither a URL nor HOST:PORT", number)};
        if (parsed->tcp != settings.finds_tcp())
            throw std::runtime_error{fmt::format("line {} mixes HTTP and plain TCP; see `scheme`", number)};
        if (!parsed->address.path.empty() && !parsed->address.path.starts_with('/'))
            throw std::runtime_error{fmt::format("line {} has a socket's path that is not absolute", number)};
        add_once(list, *parsed);
    }
    if (list.empty()) throw std::runtime_error{"the file lists no endpoint"};
    return list;
}

std::string registry_target(const config::discovery_settings& settings, std::uint64_t index) {
    const auto encoded = [](const std::string& text) {
        return boost::urls::encode(text, boost::urls::unreserved_chars);
    };
    const std::string& base = settings.registry.base_path;
    if (settings.from == discovery_source::eureka) return base + "/apps/" + encoded(settings.name);
    std::string target = base + "/v1/health/service/" + encoded(settings.name) + "?passing=true";
    if (!settings.tag.empty()) target += "&tag=" + encoded(settings.tag);
    if (!settings.datacenter.empty()) target += "&dc=" + encoded(settings.datacenter);
    return index == 0 ? target : fmt::format("{}&index={}&wait=30s", target, index);
}

source_listing list_from_registry(const config::discovery_settings& settings, std::string_view answer) {
    boost::system::error_code error;
    const boost::json::value parsed = boost::json::parse(answer, error);
    if (error) throw std::runtime_error{"the answer is not JSON"};
    return settings.from == discovery_source::consul ? list_from_consul(settings, parsed)
                                                     : list_from_eureka(settings, parsed);
}

}  // namespace seawall::upkeep
