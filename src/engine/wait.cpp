#include <algorithm>
#include <exception>

#include <seawall/wait.hpp>

#include "core/entropy.hpp"
#include "engine/origin.hpp"
#include "engine/sleeper.hpp"
#include "policy/bulkhead/compartment.hpp"

namespace seawall {
namespace {

const detail::hash_key& lone_bulkhead_secret() {
    static const detail::hash_key secret{detail::fresh_seed(), detail::fresh_seed()};
    return secret;
}

}  // namespace

struct detail::slot_timer {
    static void start(bulkhead::slot& held, const slot_timing& timing) { held.timing_ = timing; }
};

quota wait_for_quota(std::span<const charge> charges, const call_options& call, time_source& clock) {
    detail::sleeper thread{clock, call.stop};
    quota_request request{charges, clock.now(), &thread, call.deadline};
    return thread.await_quota(request);
}

admission<bulkhead::slot> wait_for_slot(bulkhead& guard, const call_options& call, time_source& clock) {
    const bulkhead::owner owner{call.key};
    admission<bulkhead::slot> answer{.permit = guard.try_acquire(owner)};
    if (answer && !guard.is_adaptive()) return answer;

    const instant asked = clock.now();
    bulkhead::origin origin = detail::caller_of(call, lone_bulkhead_secret());
    origin.kind = detail::short_hash(lone_bulkhead_secret(), call.kind);
    instant now = asked;
    if (answer) detail::compartment::note_served(answer.permit, origin, now);
    if (!answer) {
        detail::sleeper thread{clock, call.stop};
        bulkhead::ticket ticket =
            guard.enqueue({call.priority, owner, call.deadline, origin, call.has_fallback}, now, thread.make_waker());
        for (answer = ticket.poll(now); answer.wait_until; answer = ticket.poll(now)) {
            const bool late = now >= call.deadline;
            const bool cancelled = !late && !thread.sleep(std::min(*answer.wait_until, call.deadline));
            now = clock.now();
            if (!late && !cancelled) continue;
            ticket.abandon(now);
            return {.refusal = {late ? reason::timeout : reason::cancelled}};
        }
    }
    if (answer && guard.is_adaptive()) {
        detail::slot_timer::start(answer.permit, {&clock, now, now - asked, origin.kind, std::uncaught_exceptions()});
    }
    return answer;
}

}  // namespace seawall
