// Moves a response's body to the caller, no faster than the caller takes it.
#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "proxy/cache/cached_route.hpp"
#include "proxy/cache/response_store.hpp"
#include "proxy/request/body_budget.hpp"
#include "proxy/upstream/attempt.hpp"

namespace seawall::proxy {

// From a dependency. `advance` gives `done`, `wait`, or `broken` if the response is to be left unfinished.
class relay {
public:
    relay() = default;
    // `copy`, if not null, is given the body and then kept in `stale`.
    relay(attempt& source, response_store& stale, const cached_route& via, std::shared_ptr<stored_response> copy)
        : source_{&source}, stale_{&stale}, via_{&via}, copy_{std::move(copy)} {}

    http::progress advance(request& original, instant now);
    instant wake_at() const { return wake_at_; }
    const attempt& source() const { return *source_; }
    void note_caller_left() { source_->note_caller_left(); }
    // Only gRPC has a way to say why a response ends early.
    void explain_abort(http::server_stream& caller, const std::optional<problem>& why) const;

private:
    void add_to_copy(const request& original, std::string_view data);

    attempt* source_ = nullptr;
    response_store* stale_ = nullptr;
    const cached_route* via_ = nullptr;
    std::shared_ptr<stored_response> copy_;
    body_lease lease_;
    instant wake_at_;
};

// From memory, so that slow callers share one copy of a stored answer.
class replay {
public:
    replay() = default;
    replay(std::shared_ptr<const std::string> body, duration longest_stall, instant now)
        : body_{std::move(body)}, longest_stall_{longest_stall}, began_{now} {}

    http::progress advance(http::server_stream& caller, instant now, bool all_at_once = false);
    instant wake_at() const { return wake_at_; }

private:
    std::shared_ptr<const std::string> body_;
    std::size_t sent_ = 0;
    duration longest_stall_{};
    instant began_;
    instant wake_at_;
};

}  // namespace seawall::proxy
