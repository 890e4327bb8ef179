#include "sidecar/listings.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <utility>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fmt/core.h>

#include "config/http_bindings.hpp"
#include "config/text.hpp"
#include "http/dns.hpp"

namespace seawall::sidecar {
namespace {

using discovery_source = config::discovery_settings::source;

config::endpoint endpoint_from(const config::discovery_settings& settings, const std::string& host,
                               const std::string& port) {
    const std::string authority = (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + port;
    const auto parsed = config::endpoint_at(settings.scheme + "://" + authority + settings.base_path);
    if (!parsed || authority.find('/') != std::string::npos)
        throw std::runtime_error{config::quote(authority) + " is not an address"};
    return *parsed;
}

void add_once(endpoint_list& list, config::endpoint found) {
    if (std::ranges::count(list, found.url, &config::endpoint::url) > 0) return;
    if (list.size() == max_discovered)
        throw std::runtime_error{fmt::format("it lists over {} endpoints", max_discovered)};
    list.push_back(std::move(found));
}

// Sources shuffle their answers, and that is no change.
endpoint_list in_order(endpoint_list list, const char* if_empty) {
    if (list.empty()) throw std::runtime_error{if_empty};
    std::ranges::sort(list, {}, &config::endpoint::url);
    return list;
}

// A string or a number, as text; empty if it is missing. Registries differ in which of the two they send.
std::string text_at(const boost::json::value& within, std::string_view pointer) {
    boost::system::error_code missing;
    const boost::json::value* found = within.find_pointer(pointer, missing);
    if (found == nullptr || found->is_null()) return {};
    return found->is_string() ? std::string{found->get_string()} : boost::json::serialize(*found);
}

endpoint_list list_from_consul(const config::discovery_settings& settings, const boost::json::value& answer) {
    if (!answer.is_array()) throw std::runtime_error{"the answer is not a list of instances"};
    endpoint_list list;
    for (const boost::json::value& instance : answer.get_array()) {
        const std::string own = text_at(instance, "/Service/Address");
        add_once(list, endpoint_from(settings, own.empty() ? text_at(instance, "/Node/Address") : own,
                                     text_at(instance, "/Service/Port")));
    }
    return in_order(std::move(list), "no instance is passing");
}

endpoint_list list_from_eureka(const config::discovery_settings& settings, const boost::json::value& answer) {
    boost::system::error_code missing;
    const boost::json::value* instances = answer.find_pointer("/application/instance", missing);
    if (instances == nullptr) throw std::runtime_error{"the answer has no `application.instance`"};
    const bool secure = settings.scheme == "https" || settings.scheme == "tls";
    endpoint_list list;
    const auto add = [&](const boost::json::value& instance) {
        if (text_at(instance, "/status") != "UP") return;
        add_once(list, endpoint_from(settings, text_at(instance, "/ipAddr"),
                                     text_at(instance, secure ? "/securePort/$" : "/port/$")));
    };
    // A lone instance may come without a list around it.
    if (instances->is_array()) {
        std::ranges::for_each(instances->get_array(), add);
    } else {
        add(*instances);
    }
    return in_order(std::move(list), "no instance is UP");
}

}  // namespace

endpoint_list list_from_dns(const config::discovery_settings& settings, const http::name_service& names) {
    const bool by_service = settings.port == 0;
    endpoint_list list;
    for (const net::address& target : by_service ? http::ask_for_services(settings.name, settings.resolver)
                                                 : std::vector<net::address>{{settings.name, settings.port}}) {
        const std::string port = std::to_string(target.port);
        const config::endpoint by_name = endpoint_from(settings, target.host, port);
        auto found =
            settings.resolver ? http::ask_for_addresses(target.host, *settings.resolver) : names.look_up(target.host);
        if (found.empty()) throw std::runtime_error{config::quote(target.host) + " has no address"};
        // A machine that has both kinds would be listed twice.
        if (std::ranges::any_of(found, &http::ip_address::is_v4))
            std::erase_if(found, [](const http::ip_address& ip) { return !ip.is_v4(); });
        for (const http::ip_address& ip : found) {
            config::endpoint each = endpoint_from(settings, ip.text(), port);
            each.authority = by_name.authority;
            each.server_name = by_name.address.host;
            add_once(list, std::move(each));
        }
    }
    return in_order(std::move(list), "no SRV record was found");
}

endpoint_list list_from_file(const config::discovery_settings& settings) {
    constexpr std::uintmax_t max_size = std::uintmax_t{1024} * 1024;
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
            config::endpoint_at(bare ? settings.scheme + "://" + written + settings.base_path : written);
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

endpoint_list list_from_registry(const config::discovery_settings& settings, std::string_view answer) {
    boost::system::error_code error;
    const boost::json::value parsed = boost::json::parse(answer, error);
    if (error) throw std::runtime_error{"the answer is not JSON"};
    return settings.from == discovery_source::consul ? list_from_consul(settings, parsed)
                                                     : list_from_eureka(settings, parsed);
}

}  // namespace seawall::sidecar
