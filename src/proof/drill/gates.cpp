#include "proof/drill/gates.hpp"

#include <array>

namespace seawall::drill {

std::span<const gate_definition> gate_definitions() {
    static constexpr auto all = std::to_array<gate_definition>({
        {"timeouts", scope::dependency, check_timeouts, "calls to every misbehaving server end within the timeouts"},
        {"retries", scope::retry, check_retries, "retries are capped and jittered"},
        {"unsafe", scope::route, check_unsafe_requests, "an unsafe request is never repeated"},
        {"breaker", scope::dependency, check_breaker,
         "the breaker opens, blocks calls, admits only its probes and closes on recovery"},
        {"broken-path", scope::dependency, check_broken_path, "one broken path harms no other"},
        {"isolation", scope::dependency, check_isolation, "saturating it does not affect other dependencies"},
        {"fallback", scope::route, check_fallback, "while it hangs, the fallback serves or the call fails fast"},
        {"limits", scope::route, check_limits, "calls over a quota are refused"},
        {"queue", scope::queue, check_queue, "everything accepted during an outage is delivered after it"},
        {"shedding", scope::dependency, check_shedding, "excess load is refused, and the rest is served"},
        {"priority", scope::dependency, check_priority, "under overload, high priority is served first"},
        {"kill", scope::dependency, check_kill, "a replica that is killed is replaced, and no caller notices"},
        {"upgrade", scope::dependency, check_upgrade, "a rolling restart under load fails no call"},
        {"network", scope::dependency, check_network, "calls avoid a network partition, and return when it ends"},
        {"metrics", scope::route, check_metrics, "each guard action shows in the metrics"},
        {"memory", scope::process, check_memory, "memory stays level"},
    });
    return all;
}

}  // namespace seawall::drill
