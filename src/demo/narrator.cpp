#include "demo/narrator.hpp"

#include <utility>

#include <fmt/core.h>

#include "demo/screen.hpp"

namespace seawall::demo {

void narrator::hear(const event& happened) {
    using enum event_kind;
    if (happened.kind == timeout) {
        say("timeout",
            fmt::format("gave up on an answer after {}, which frees the worker", format_wait(happened.delay)));
    } else if (happened.kind == retry) {
        say("retry", "tried a failed call once more, in case it was a blip");
    } else if (happened.kind == refused && happened.reason == reason::bulkhead_full) {
        say("bulkhead", "capped the calls that wait, so other work still finds a worker");
    } else if (happened.kind == breaker_opened && happened.trip == trip::probe) {
        say("probe", "let one call through as a probe; it failed, so calls stay off");
    } else if (happened.kind == breaker_opened) {
        say("breaker", fmt::format("opened the breaker after {} failures: calls now fail at once", happened.count));
    } else if (happened.kind == breaker_closed) {
        say("closed", "a probe succeeded, so the breaker closed and checks resume");
    }
}

void narrator::hear_fallback() {
    if (explained_fallback_.exchange(true)) return;
    say("fallback", "the fallback lets small payments through; large ones fail fast");
}

void narrator::begin_phase() {
    const std::scoped_lock lock{mutex_};
    topics_.clear();
}

std::vector<std::string> narrator::take() {
    const std::scoped_lock lock{mutex_};
    return std::exchange(unread_, {});
}

void narrator::say(std::string topic, std::string words) {
    const std::scoped_lock lock{mutex_};
    if (topics_.insert(std::move(topic)).second) unread_.push_back(std::move(words));
}

}  // namespace seawall::demo
