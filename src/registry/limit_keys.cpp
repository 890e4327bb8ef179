#include "registry/limit_keys.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "config/model/request_values.hpp"

namespace seawall::detail {
namespace {

using key_source = config::request_key::source;

std::string_view header_of(const inbound_request& request, std::string_view name) {
    return request.header ? request.header(name) : std::string_view{};
}

bool meets(const inbound_request& request, const config::condition& when) {
    if (!when.value) return true;
    const std::string_view value = header_of(request, when.value->name);
    return !value.empty() && config::compares_well(value, when);
}

std::string_view key_of_client(const net::ip_address& client, std::string& storage) {
    const net::ip_address network = config::network_of(client);
    return storage.assign(reinterpret_cast<const char*>(network.bytes.data()), network.bytes.size());
}

char lower_letter(char letter) {
    return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + ('a' - 'A')) : letter;
}

}  // namespace

std::string_view key_for(const config::request_key& which, std::string_view value, std::string& storage) {
    if (which.from == key_source::global) return {};
    if (which.from == key_source::ip) {
        const auto client = config::parse_peer(value);
        return client ? key_of_client(*client, storage) : value;
    }
    if (which.from != key_source::header || !std::ranges::equal(which.name, std::string_view{"host"}, {}, lower_letter))
        return value;
    storage = net::host_of(value);
    std::ranges::transform(storage, storage.begin(), lower_letter);
    return storage;
}

decltype(inbound_limit::key) key_reader(const config::limit& limit, std::vector<config::network> trusted_proxies,
                                        std::size_t place) {
    return [which = limit.key, when = limit.when, unless = limit.unless, trusted = std::move(trusted_proxies),
            place](const inbound_request& request) -> std::optional<std::string_view> {
        if ((when && !meets(request, *when)) || (unless && meets(request, *unless))) return std::nullopt;
        if (which.from == key_source::global) return std::string_view{};

        // A guard has charged or copied a request's keys before its thread takes another.
        thread_local std::array<std::string, quota_request::max_charges> storage;
        if (which.from == key_source::header) return key_for(which, header_of(request, which.name), storage[place]);
        auto client = config::parse_peer(request.caller);
        if (!client) return request.caller;
        if (config::is_within(*client, trusted))
            config::follow_forwarded(header_of(request, "X-Forwarded-For"), trusted, *client);
        return key_of_client(*client, storage[place]);
    };
}

}  // namespace seawall::detail
