// What is wrong, what Seawall is doing about it, and what an operator can do. The dashboard and `seawall status` both
// show these words, so they never disagree.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "admin/health.hpp"
#include "admin/history.hpp"
#include "admin/snapshot.hpp"

namespace seawall::admin {

// The words after `seawall`, such as {"breaker", "release", "bank"}.
using command = std::vector<std::string>;

// The words for several concerns of one sort. `what` follows their number.
struct plural_wording {
    std::string_view what{};
    std::string_view doing{};
    std::string_view advice{};
};

// What a route's callers get.
struct route_effect {
    std::string route{};
    std::string shares{};
};

struct concern {
    health level = health::degraded;
    part kind = part::sidecar;
    std::string name{};
    std::string what{};
    std::string doing{};
    std::string advice{};
    std::vector<command> commands{};
    std::vector<cause> explains{};  // a route that fails for one of these needs no concern of its own
    plural_wording several{};       // if it can be merged with its like
    std::vector<route_effect> effects{};
    std::uint64_t weight = 0;             // grows with the requests that it costs
    std::vector<std::string> also_for{};  // the names of those that were merged into it
    health at_worst = health::failing;    // however badly the routes that it explains fare
};

// Worst first, and of those the one that costs most requests. Each is at least as bad as the routes that it explains,
// so the first one's level is the sidecar's health.
std::vector<concern> find_concerns(const snapshot& taken, const history& past);

// Three or more of one sort become one, in the place of the first.
std::vector<concern> merge_alike(const std::vector<concern>& ranked);

// Such as "/pay: 30% refused, 70% by fallback". It may be empty.
std::string callers_text(const concern& found);

// The parts of `find_concerns` that go by the state of Seawall itself, a dependency, the queues and the canaries.
std::vector<concern> own_concerns(const snapshot& taken);
std::vector<concern> dependency_concerns(const snapshot& taken, std::size_t index, const history& past);
std::vector<concern> queue_concerns(const snapshot& taken);
std::vector<concern> canary_concerns(const snapshot& taken);

// For a route whose trouble none of those explains.
concern route_concern(const snapshot& taken, const history& past, const config::route& route, cause why,
                      const windows& seen);
concern unrouted_concern(cause why);

}  // namespace seawall::admin
