// Bindings for addresses, URLs, paths and headers. Nothing that they accept can break out of its place in a message.
#pragma once

#include <string>
#include <vector>

#include "config/model/policy.hpp"
#include "config/parse/binding.hpp"

namespace seawall::config {

// Nothing if an endpoint cannot have this URL.
std::optional<endpoint> endpoint_at(std::string_view url, bool may_have_query = false);

binding listen_address(net::address& into);
// The same, or unix:PATH.
binding listen_address_or_path(net::address& into);
binding media_type(std::string& into);
binding cidr(network& into);
binding endpoint_url(endpoint& into);
// No message quotes it: a webhook's URL is its password.
binding secret_url(std::string& into);
binding host_name(std::string& into);
binding path_prefix(std::string& into, std::vector<std::string>& segments);
binding method_name(std::string& into);
binding status_code(int& into, int least);
binding secret_token(std::string& into);

binding header_name(std::string& into);
binding removable_header(std::string& into);
binding header_map(net::header_list& into);
// The text `header:NAME`.
binding header_source(std::string& name);
binding caller_key(request_key& into);
// The same for a session, which may also be known by a cookie.
binding session_key(request_key& into);

}  // namespace seawall::config
