// How a command talks to a running sidecar's admin port.
#pragma once

#include <string>
#include <string_view>

#include <CLI/CLI.hpp>
#include <boost/json/object.hpp>

namespace seawall::cli {

class admin_client {
public:
    // --admin and --json, which the command's subcommands take too.
    void add_options(CLI::App& command);
    bool wants_json() const { return json_; }

    // Both throw std::runtime_error, with the port's own words if it refused.
    boost::json::object get(const std::string& target) const { return ask("GET", target, ""); }
    boost::json::object post(const std::string& target, const std::string& body = "{}") const {
        return ask("POST", target, body);
    }

private:
    boost::json::object ask(const std::string& method, const std::string& target, const std::string& body) const;

    std::string address_ = "127.0.0.1:9901";
    bool json_ = false;
};

// Percent-encoded, as one segment of a path or one value in a query.
std::string url_part(std::string_view text);

}  // namespace seawall::cli
