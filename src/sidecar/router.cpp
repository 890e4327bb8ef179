#include "sidecar/router.hpp"

#include <algorithm>
#include <utility>

#include "http/text.hpp"

namespace seawall::sidecar {
namespace {

// Servers run a GET handler for HEAD, and some ignore a method's case, so neither may slip past a route.
bool allows(std::span<const std::string> methods, std::string_view method) {
    return methods.empty() || std::ranges::any_of(methods, [method](std::string_view listed) {
               return http::equals_ignoring_case(listed, method) ||
                      (listed == "GET" && http::equals_ignoring_case(method, "HEAD"));
           });
}

}  // namespace

void router::add(const config::route& route, std::size_t index) {
    const auto grown = [](std::unique_ptr<node>& branch) {
        if (!branch) branch = std::make_unique<node>();
        return branch.get();
    };
    node* at = route.host.empty() ? &any_host_ : grown(by_host_[route.host]);
    for (const std::string& segment : route.segments) at = grown(segment == "*" ? at->any : at->named[segment]);
    // Routes that name GET come after those that name HEAD, and those that name no method come last.
    const auto rank = [](const leaf& entry) {
        return entry.methods.empty() ? 2 : std::ranges::count(entry.methods, "GET");
    };
    const leaf added{route.methods, index, route.auth};
    at->leaves.insert(std::ranges::upper_bound(at->leaves, rank(added), {}, rank), added);
}

std::optional<router::match> router::find(const http::request_head& head, const http::target& target) const {
    const node* of_host = nullptr;
    if (!by_host_.empty()) {
        thread_local std::string name;
        name = http::host_of(head.authority);
        std::ranges::transform(name, name.begin(), http::to_lower);
        if (const auto found = by_host_.find(name); found != by_host_.end()) of_host = found->second.get();
    }
    const auto read_as = [&](std::span<const http::segment> path) {
        std::optional<match> found;
        if (of_host != nullptr) search(*of_host, head.method, path, 0, found);
        search(any_host_, head.method, path, 0, found);
        return found;
    };
    // The dependency may take any of the readings, so none may lead past a route that asks for a token.
    const auto strictness = [](const match& one) { return std::pair{one.auth, one.depth}; };
    std::optional<match> best = read_as(target.segments());
    // Every subset, since one separator more or fewer shifts what a `*` stands for.
    for (unsigned some = target.quirks(); some != 0; some = (some - 1) & target.quirks()) {
        const std::optional<match> other = read_as(target.segments_with(some));
        if (other && (!best || strictness(*other) > strictness(*best))) best = other;
    }
    return best;
}

void router::search(const node& at, std::string_view method, std::span<const http::segment> path, std::size_t depth,
                    std::optional<match>& best) {
    if (!best || depth > best->depth) {
        const auto fits =
            std::ranges::find_if(at.leaves, [&](const leaf& entry) { return allows(entry.methods, method); });
        if (fits != at.leaves.end()) best = match{fits->route, depth, depth == 0 ? 0 : path[depth - 1].end, fits->auth};
    }
    if (depth == path.size()) return;
    if (const auto named = at.named.find(path[depth].name); named != at.named.end()) {
        search(*named->second, method, path, depth + 1, best);
    }
    if (at.any) search(*at.any, method, path, depth + 1, best);
}

}  // namespace seawall::sidecar
