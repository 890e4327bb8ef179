#include "net/message.hpp"

#include <stdexcept>
#include <utility>

#include <boost/beast/core/string.hpp>
#include <boost/beast/http/status.hpp>
#include <fmt/core.h>

namespace seawall::net {
namespace {

std::string_view one_line(std::string_view text) {
    if (text.find_first_of("\r\n") != std::string_view::npos) {
        throw std::invalid_argument{"an HTTP field cannot hold a line break"};
    }
    return text;
}

std::string join_message(std::string head, const header_list& headers, const std::string& body, bool state_length) {
    check_fields(headers);
    for (const auto& [name, value] : headers) head += fmt::format("{}: {}\r\n", name, value);
    if (state_length) head += fmt::format("Content-Length: {}\r\n", body.size());
    return head + "\r\n" + body;
}

}  // namespace

std::optional<std::string_view> find_header(const header_list& headers, std::string_view name) {
    for (const auto& field : headers) {
        if (boost::beast::iequals(field.name, name)) return field.value;
    }
    return std::nullopt;
}

void check_fields(const header_list& headers) {
    for (const auto& [name, value] : headers) {
        one_line(name);
        one_line(value);
    }
}

response json_response(int status, std::string body) {
    return {status, {{"Content-Type", "application/json"}}, std::move(body)};
}

std::string serialize(const request& message, std::string_view host) {
    auto head = fmt::format("{} {} HTTP/1.1\r\n", one_line(message.method), one_line(message.target));
    if (!find_header(message.headers, "Host")) head += fmt::format("Host: {}\r\n", one_line(host));
    const bool bodiless = message.body.empty() && (message.method == "GET" || message.method == "HEAD");
    return join_message(std::move(head), message.headers, message.body, !bodiless);
}

std::string serialize(const response& message) {
    namespace http = boost::beast::http;
    const std::string_view reason = http::obsolete_reason(http::int_to_status(message.status));
    const bool bodiless = message.status == 204 || message.status == 304;
    return join_message(fmt::format("HTTP/1.1 {} {}\r\n", message.status, reason), message.headers, message.body,
                        !bodiless);
}

}  // namespace seawall::net
