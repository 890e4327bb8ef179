// What an execution remembers about its attempts. Not part of the API.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>

#include <seawall/bulkhead.hpp>
#include <seawall/outcome.hpp>
#include <seawall/tracing.hpp>

namespace seawall {

// The attempts of a call are numbered from 1, in the order in which they start.
using attempt_id = int;

namespace detail {

struct endpoint;
struct permits;
struct pipeline_state;
struct queueing;
struct shortcut;

struct flight {
    enum class stage : std::uint8_t {
        vacant,
        held_back,  // by injected latency; the driver does not know of it yet
        running,
        uploading,
        answered,
        to_abort,  // the driver must be told to abort it
        aborting,  // it was told, and has not yet closed it
    };

    [[nodiscard]] bool pending() const { return at == stage::held_back || at == stage::running || is_uploading(); }
    [[nodiscard]] bool is_uploading() const { return at == stage::uploading; }
    [[nodiscard]] std::string_view address() const;
    void release_slot(std::uint32_t kind, instant now);

    // Impatient callers must not hide a hang: it was left after a second or more in which nothing succeeded.
    [[nodiscard]] bool hung(instant last_success) const {
        return abandoned && took >= std::chrono::seconds{1} && last_success < started;
    }

    attempt_id id = 0;
    stage at = stage::vacant;
    bool had_fair_time = true;  // running out of time is the dependency's fault
    bool spoil = false;
    bool inject_error = false;
    bool counted_as_sent = false;
    bool abandoned = false;
    bool overloaded = false;  // the dependency turned it away
    verdict scored = verdict::neutral;
    attempt_ending ending = attempt_ending::cancelled;
    std::optional<bulkhead::sample::ending> sampled_as{};
    instant started{};
    instant held_until{};
    instant deadline{};
    duration took{};
    duration waited{};  // from the start of the call to its own
    bulkhead::slot slot{};
    std::shared_ptr<endpoint> target{};
    std::size_t target_index = 0;
    std::string_view traceparent{};
};

// The latest attempt to end, whose result is the call's unless another follows.
struct last_result {
    attempt_id attempt = 0;
    reason why = reason::failed;
    verdict scored = verdict::neutral;
    bool retry = false;
    bool abandoned = false;
    bool sent = true;
    duration took{};
    std::optional<duration> retry_after{};
    int status = 0;
};

struct attempt_error {
    attempt_id attempt = 0;
    std::error_code code{};
    std::exception_ptr exception{};
};

}  // namespace detail
}  // namespace seawall
