#include "admin/replies.hpp"

#include <chrono>
#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace seawall::admin {

net::response text_reply(int status, std::string text) {
    return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, std::move(text) + '\n'};
}

net::response data_reply(const boost::json::object& data) {
    return net::json_response(200, boost::json::serialize(data) + '\n');
}

boost::json::value in_milliseconds(std::optional<duration> span) {
    if (!span) return nullptr;
    return std::chrono::ceil<std::chrono::milliseconds>(*span).count();
}

net::response problem_reply(int status, std::string_view reason, std::string_view detail) {
    const boost::json::object body{{"status", status}, {"reason", reason}, {"detail", detail}};
    return {status, {{"Content-Type", "application/problem+json"}}, boost::json::serialize(body) + '\n'};
}

}  // namespace seawall::admin
