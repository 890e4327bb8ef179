// One request's call to one dependency. It drives the engine's execution, starting and stopping attempts as told.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include <seawall/execution.hpp>

#include "proxy/upstream/attempt.hpp"

namespace seawall::proxy {

// Reused from one request to the next.
class call {
public:
    enum class state { running, delivered, failed };

    call(io::loop& loop, http::outbound& connections, io::observer& observer, request& original)
        : context_{loop, connections, observer, original} {}
    call(const call&) = delete;
    call& operator=(const call&) = delete;
    ~call() { reset(); }

    // The total timeout runs from `since`.
    void start(const call_terms& terms, instant since, waker_source& wakers);
    state advance();
    instant wake_at() const;
    bool waits_for_upload() const { return !started().empty() && started().back()->waits_for_upload(); }
    // The caller has left, or its request has gone wrong.
    void cancel();
    void reset();

    // Once it has ended: the response to relay, which may be the dependency's error; or else null, and a `failure`.
    attempt* response() const;
    problem failure() const;
    // For the log of a call that failed, with or without a response.
    std::string cause();
    // Whether the dependency may have acted on the request.
    bool sent() const { return last_.sent; }
    bool retried() const { return last_.what == step::action::fail && last_.retried; }
    // The dependency's, or with `destinations` those of the request's host. Valid from `start` until `reset`.
    const pipeline& guards() const { return context_.host ? context_.host->guards() : context_.terms.to->guards; }
    bool needed_a_retry() const { return context_.engine->retries() > 0; }

private:
    std::span<const std::unique_ptr<attempt>> started() const { return context_.started; }
    attempt* find(attempt_id id) const;
    attempt* last_word() const;
    void carry_out();
    void tell_host();
    bool find_place();

    call_context context_;
    std::vector<std::unique_ptr<attempt>> attempts_;
    step last_;
    instant began_;
    bool placing_ = false;
    bool found_no_place_ = false;
};

}  // namespace seawall::proxy
