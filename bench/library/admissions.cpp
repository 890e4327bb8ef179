// What an inbound guard adds to a request: the admission, and the release of its permit.
#include <seawall/inbound.hpp>

#include "measure.hpp"

namespace {

using namespace std::chrono_literals;

void admission(benchmark::State& state) {
    static const seawall::inbound guard{"orders"};
    measure(state, [] { return static_cast<bool>(guard.admit({.kind = "POST /orders", .caller = "10.0.0.7"})); });
}

// With a limit by key, a deadline, and a wait outside the guard.
void admission_with_limit(benchmark::State& state) {
    const seawall::inbound guard{
        "orders", {.limits = {{"per-ip", {.rate = {1'000'000'000, 1s}}, &seawall::inbound_request::caller}}}};
    const seawall::instant arrived = guard.clock().now() - 1s;
    measure(state, [&] {
        return static_cast<bool>(
            guard.admit({.kind = "POST /orders", .caller = "10.0.0.7", .deadline = arrived + 1h, .arrived = arrived}));
    });
}

BENCHMARK(admission);
BENCHMARK(admission)->Threads(2);
BENCHMARK(admission_with_limit);

}  // namespace
