#include "proxy/exchange/response_editor.hpp"

#include <chrono>
#include <utility>

#include <fmt/format.h>

#include "http/text.hpp"
#include "route/cors.hpp"

namespace seawall::proxy {
namespace {

constexpr std::string_view own_response_fields =
    "Retry-After, RateLimit, RateLimit-Policy, Seawall-Fallback, Seawall-Delayed-Ms, Seawall-No-Retry, X-Request-Id, "
    "Proxy-Status, Cache-Status, Age, Location, Link, WWW-Authenticate";

void append_items(std::string& list, std::string_view items) {
    if (items.empty()) return;
    if (!list.empty()) list += ", ";
    list += items;
}

void append_new_items(std::string& list, std::string_view items) {
    while (!items.empty()) {
        const std::string_view item = http::take_item(items);
        if (!http::has_token(list, item)) append_items(list, item);
    }
}

}  // namespace

void response_editor::start(request& original, const config::route& on, const config::cors_settings* cors) {
    real_ = std::move(original.caller);
    original.caller.reset(this);
    route_ = &on;
    cors_ = cors;
    origin_ = cors != nullptr ? route::allowed_origin(*cors, original.head.fields) : std::string_view{};
    is_preflight_ = route::preflight_method(original.head).has_value();
    limit_ = nullptr;
    is_own_ = false;
    vary_.clear();
    exposed_.clear();
}

bool response_editor::applies_to(std::string_view name) const {
    return !is_own_ || !http::has_token(
                           "Content-Type, Content-Disposition, Cache-Control, CDN-Cache-Control, Surrogate-Control, "
                           "Expires, ETag, Last-Modified, Refresh, Vary",
                           name);
}

void response_editor::add_field(std::string_view name, std::string_view value) {
    if (route::is_edited(route_->response_headers, name) && applies_to(name)) return;
    if (cors_ == nullptr || is_preflight_ || !http::starts_with_ignoring_case(name, "Access-Control-"))
        return pass_on(name, value);
    // The route alone says who may read the answer, but the dependency may show them more of it.
    if (http::equals_ignoring_case(name, "Access-Control-Expose-Headers")) append_items(exposed_, value);
}

void response_editor::pass_on(std::string_view name, std::string_view value) {
    http::equals_ignoring_case(name, "Vary") ? append_items(vary_, value) : real_->add_field(name, value);
}

void response_editor::end_head(const http::framing& body) {
    if (limit_ != nullptr) write_quota_fields(*this, *limit_, {.admitted = true, .remaining = remaining_});
    for (const net::header& line : route_->response_headers.set) {
        if (applies_to(line.name)) pass_on(line.name, line.value);
    }
    for (const std::string& name : route_->varies_by) append_new_items(vary_, name);
    if (cors_ != nullptr) write_cors_fields();
    if (!vary_.empty()) real_->add_field("Vary", vary_);
    real_->end_head(body);
}

void response_editor::write_cors_fields() {
    // Even without an Origin, or a cache would give this answer to a page that needs the fields below.
    if (origin_ != "*") append_new_items(vary_, "Origin");
    if (origin_.empty()) return;
    real_->add_field("Access-Control-Allow-Origin", origin_);
    if (cors_->credentials) real_->add_field("Access-Control-Allow-Credentials", "true");
    if (is_preflight_) return;
    if (exposed_.empty()) {
        exposed_ = own_response_fields;
    } else {
        append_new_items(exposed_, own_response_fields);
    }
    for (const std::string& name : cors_->expose) append_new_items(exposed_, name);
    real_->add_field("Access-Control-Expose-Headers", exposed_);
}

// What was asked for is named, since `*` holds neither with credentials nor for Authorization.
void write_preflight(http::server_stream& caller, const config::cors_settings& cors, const http::request_head& asked) {
    caller.add_field("Date", http::current_date());
    caller.add_field("Access-Control-Allow-Methods", route::preflight_method(asked).value_or(""));
    const std::string headers = cors.headers
                                    ? fmt::format("{}", fmt::join(*cors.headers, ", "))
                                    : std::string{asked.fields.only("Access-Control-Request-Headers").value_or("")};
    if (!headers.empty()) caller.add_field("Access-Control-Allow-Headers", headers);
    caller.add_field("Access-Control-Max-Age", http::digits(cors.max_age / std::chrono::seconds{1}));
    caller.add_field("Vary", "Access-Control-Request-Method, Access-Control-Request-Headers");
    write_whole_body(caller, {});
}

}  // namespace seawall::proxy
