// A guard for a server: it admits or refuses each request, by quotas, load, priority and the caller's deadline.
// It never runs a handler twice, and has no breaker.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <seawall/pipeline.hpp>
#include <seawall/rate_limiter.hpp>

namespace seawall {

namespace detail {
struct inbound_state;
class inbound_entry;
class permit_receiver;

// A std::function that gives a view. That would also take a function that gives a string, and view its remains.
template <class View, class Argument>
class view_function : public std::function<View(Argument)> {
public:
    view_function() = default;
    view_function(std::nullptr_t) {}

    template <class Function>
        requires(!std::is_same_v<Function, view_function> && std::is_invocable_r_v<View, Function&, Argument>)
    view_function(Function given) : std::function<View(Argument)>{std::move(given)} {
        static_assert(std::is_trivially_destructible_v<std::invoke_result_t<Function&, Argument>>,
                      "this function returns a string, which would be gone before the guard reads it: return a "
                      "std::string_view of text that outlives the call to admit");
    }
};
}  // namespace detail

// What a server knows of one request. Its views need last only until `admit` or `async_admit` returns.
struct inbound_request {
    std::string_view kind{};        // such as "POST /orders". Kinds share an overloaded server fairly
    std::string_view caller{};      // its address. So do callers
    std::string_view credential{};  // such as a user or a token. One caller's share is split among these
    std::string_view key{};         // whose it is, where the server knows. It replaces the last two, and has a `share`
    seawall::priority priority = seawall::priority::normal;
    instant deadline = never;  // when its caller leaves
    // When it reached this machine, if it may have waited for a thread or for a busy loop since then.
    std::optional<instant> arrived{};
    std::stop_token stop{};  // its caller has left
    std::int64_t cost = 1;   // under each limit
    // Gives a header's value, or nothing. The guard asks for Seawall-Timeout-Ms, and a limit's `key` may ask for more.
    detail::view_function<std::string_view, std::string_view> header{};
};

struct inbound_limit {
    std::string name{};
    limiter_options options{};
    // Such as `&inbound_request::caller`. It gives none for a request that is exempt. Without it, all share one quota.
    detail::view_function<std::optional<std::string_view>, const inbound_request&> key{};
    bool observe = false;                    // count whom it would refuse, and refuse nobody
    std::shared_ptr<rate_limiter> shared{};  // in place of `options`: a limiter that other guards may charge too
};

// Decides a request's limits somewhere else than in this process.
class quota_store {
public:
    class question {
    public:
        virtual ~question() = default;
        // As `quota_request::poll`. It must not block or throw.
        virtual quota poll(instant now) = 0;
        // As `quota_request::only_observe`.
        virtual void only_observe() {}
    };

    virtual ~quota_store() = default;
    // The charges and `wakers` outlive the question. An observed limit is asked about alone, and no request waits for
    // that.
    virtual std::unique_ptr<question> ask(std::span<const charge> charges, instant now, waker_source& wakers,
                                          instant deadline) = 0;
};

struct inbound_options {
    std::vector<inbound_limit> limits{};
    bulkhead_options bulkhead{};
    std::optional<duration> timeout{};  // from a request's arrival. Its caller's deadline can only shorten it
    std::shared_ptr<quota_store> store{};
};

std::optional<option_error> validate(const inbound_options& options);

struct inbound_status {
    struct limit {
        std::string name{};
        limiter_status status{};
    };

    bulkhead_status bulkhead{};
    std::vector<limit> limits{};
    std::uint64_t admitted = 0;
    std::uint64_t late = 0;                             // of those: it ended after its caller had left
    std::array<std::uint64_t, reason_count> refused{};  // by reason

    [[nodiscard]] std::uint64_t of(reason why) const { return refused[static_cast<std::size_t>(why)]; }
};

// A request's place in the server, or why it has none. Keep it until the response is ready: the guard learns from how
// long that takes. It may move between threads and outlive its guard, but only one thread uses it at a time.
class [[nodiscard]] permit {
public:
    permit() = default;
    permit(permit&&) noexcept = default;
    permit& operator=(permit&& other) noexcept;
    ~permit() { release(); }

    // Whether it was admitted. That stays so after `release`.
    explicit operator bool() const { return terms_.admitted; }

    // These describe a refusal.
    [[nodiscard]] seawall::reason reason() const { return terms_.reason; }
    [[nodiscard]] int http_status() const;
    [[nodiscard]] std::string_view message() const;
    [[nodiscard]] std::optional<duration> retry_after() const { return terms_.retry_after; }
    [[nodiscard]] std::string retry_after_header() const;  // whole seconds; empty if there is none to send

    [[nodiscard]] instant deadline() const { return terms_.deadline; }

    // Calls `work` now. The pipeline calls that it makes or starts inherit the deadline.
    template <class Work>
    decltype(auto) run(Work&& work) const {
        const scope inside{*this, nullptr};
        return std::forward<Work>(work)();
    }

    // The request failed, so its time says nothing about load. An exception that drops the permit says the same.
    void mark_failed() { terms_.failed = true; }
    // Its caller has hung up. The place stays taken until `release`, since the work goes on.
    void mark_caller_left();
    // Gives the place back early, as a stream should once it is set up.
    void release();

private:
    friend class blocking_permit;
    friend class detail::inbound_entry;

    // Makes this thread's pipeline calls part of the request.
    class scope {
    public:
        scope(const permit& held, attempt* outer);
        ~scope();

    private:
        std::stop_token stop_;
        attempt current_;
        attempt* before_;
    };

    struct terms {
        bool admitted = false;
        bool failed = false;
        seawall::reason reason = seawall::reason::cancelled;
        std::optional<duration> retry_after{};
        time_source* clock = &steady_time();
        std::uint32_t kind = 0;
        int exceptions = 0;  // that were already unwinding
        instant arrived{};
        instant started{};
        instant deadline = never;
        instant left = never;
        std::optional<duration> waited_outside{};
    };

    std::shared_ptr<detail::inbound_state> guard_;
    bulkhead::slot slot_;
    std::stop_token stop_;
    terms terms_;
};

// The permit of a handler that has a thread to itself. While it lives, that thread's pipeline calls inherit the
// deadline and the stop token. So it cannot be moved, and a coroutine must not hold one.
class [[nodiscard]] blocking_permit : private permit {
public:
    blocking_permit(const blocking_permit&) = delete;
    blocking_permit& operator=(const blocking_permit&) = delete;

    using permit::operator bool;
    using permit::deadline;
    using permit::http_status;
    using permit::mark_caller_left;
    using permit::mark_failed;
    using permit::message;
    using permit::reason;
    using permit::release;
    using permit::retry_after;
    using permit::retry_after_header;

private:
    friend class inbound;
    explicit blocking_permit(permit&& decided);

    std::optional<scope> scope_;
};

namespace detail {
class permit_receiver {
public:
    virtual ~permit_receiver() = default;
    virtual void receive(permit decided) = 0;
};
}  // namespace detail

// Thread-safe and long-lived. It is a handle: copies share one state.
class inbound {
public:
    // Throws invalid_options.
    explicit inbound(std::string name, const inbound_options& options = {}, environment around = {});

    // Blocks while the request is held.
    blocking_permit admit(const inbound_request& request) const;

    // Never blocks. Calls `then(permit)` once: at once and on this thread, or, if the request is held, later and on a
    // thread of the clock's. So `then` should hand the permit to the server's own loop, and must not throw.
    template <class Then>
    void async_admit(const inbound_request& request, Then then) const {
        struct receiver final : detail::permit_receiver {
            explicit receiver(Then&& given) : function{std::move(given)} {}
            void receive(permit decided) override { std::move(function)(std::move(decided)); }
            Then function;
        };
        permit decided;
        if (const std::shared_ptr<detail::inbound_entry> held = enter(request, decided)) {
            hand_over(held, std::make_unique<receiver>(std::move(then)));
        } else {
            std::move(then)(std::move(decided));
        }
    }

    // Requests that are held or admitted go on, and a limit that keeps its name keeps what was spent.
    // Throws invalid_options.
    void reconfigure(const inbound_options& options) const;

    // Whether it has refused requests for load within the last second, so that optional work is best skipped.
    [[nodiscard]] bool overloaded() const;

    [[nodiscard]] const std::string& name() const;
    [[nodiscard]] inbound_status status() const;
    [[nodiscard]] time_source& clock() const;

private:
    // Null once it has set `decided`.
    std::shared_ptr<detail::inbound_entry> enter(const inbound_request& request, permit& decided) const;
    static void hand_over(const std::shared_ptr<detail::inbound_entry>& held,
                          std::unique_ptr<detail::permit_receiver> receiver);

    std::shared_ptr<detail::inbound_state> state_;
};

}  // namespace seawall
