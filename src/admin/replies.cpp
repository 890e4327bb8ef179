#include "admin/replies.hpp"

#include <utility>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

namespace seawall::admin {

net::response text_reply(int status, std::string text) {
    return {status, {{"Content-Type", "text/plain; charset=utf-8"}}, std::move(text) + '\n'};
}

net::response problem_reply(int status, std::string_view reason, std::string_view detail) {
    const boost::json::object body{{"status", status}, {"reason", reason}, {"detail", detail}};
    return {status, {{"Content-Type", "application/problem+json"}}, boost::json::serialize(body) + '\n'};
}

}  // namespace seawall::admin
