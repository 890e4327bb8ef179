// Finds a request's route in time that depends on the length of its path, not on the number of routes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <boost/container/small_vector.hpp>
#include <boost/unordered/unordered_flat_map.hpp>

#include "config/model/policy.hpp"
#include "http/message.hpp"
#include "http/target.hpp"

namespace seawall::route {

// The routes of one listener. The longest prefix wins; among equals, a named host, then the longest wildcard host,
// then a literal segment over `*`, then matched headers, then named methods.
class router {
public:
    struct match {
        std::size_t route = 0;
        std::size_t depth = 0;       // in segments
        std::size_t prefix_end = 0;  // in the target's path
        config::auth_mode auth = config::auth_mode::none;
    };

    // The route must outlive the router.
    void add(const config::route& route, std::size_t index);
    std::optional<match> find(const http::request_head& head, const http::target& target) const;
    // The route of the request that a preflight asks about. Nothing if it is no preflight, or no route has `cors`.
    std::optional<match> find_for_preflight(const http::request_head& head, const http::target& target) const;

private:
    struct text_hash : std::hash<std::string_view> {
        using is_transparent = void;
    };
    struct question {
        std::string_view method;
        const http::field_list& fields;
        bool is_preflight = false;
    };
    struct node;
    // Flat, and with a leaf in place: among many routes, each pointer that is followed is a cache miss.
    using branches = boost::unordered_flat_map<std::string, std::unique_ptr<node>, text_hash, std::equal_to<>>;
    struct leaf {
        std::span<const std::string> methods;
        std::size_t route = 0;
        config::auth_mode auth = config::auth_mode::none;
        const config::route* by_headers = nullptr;  // the route, if it matches any
    };
    struct node {
        branches named;
        std::unique_ptr<node> any;
        boost::container::small_vector<leaf, 1> leaves;
    };

    struct tree {
        void add(const config::route& route, std::size_t index, bool lower);
        std::optional<match> find(std::string_view host, const question& asked,
                                  std::span<const http::segment> path) const;

        branches by_host;
        branches by_domain;  // `*.example.com` is under `.example.com`
        node any_host;
    };

    std::optional<match> find(const question& asked, std::string_view authority, const http::target& target) const;
    static bool fits(const leaf& entry, const question& asked);
    static void search(const node& at, const question& asked, std::span<const http::segment> path, std::size_t depth,
                       std::optional<match>& best);

    tree exact_;
    tree lower_case_;
    bool has_auth_ = false;
    bool has_cors_ = false;
};

}  // namespace seawall::route
