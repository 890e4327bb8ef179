// Must not compile. Each line under an `error:` comment must be refused with that text, and no other line.
// With `only:`, that must be the line's one error.
#include <coroutine>
#include <future>
#include <memory>

#include <boost/asio/deferred.hpp>
#include <boost/asio/steady_timer.hpp>

#include <seawall/asio.hpp>
#include <seawall/async.hpp>
#include <seawall/failover.hpp>
#include <seawall/inbound.hpp>
#include <seawall/thread_pool.hpp>
#include <seawall/work_queue.hpp>

using seawall::outcome;

// A template reports its error once for each type, so each line has a type of its own.
template <int>
struct reply {};

template <class Value>
Value make();

template <class... Overloads>
struct overloaded : Overloads... {
    using Overloads::operator()...;
};

struct task {
    std::suspend_always operator co_await() &&;
};

void callbacks(const seawall::async_pipeline& bank) {
    // error: must take (seawall::attempt&, seawall::completion<T>)
    (void)bank.future<reply<1>>({}, make<reply<1>>);
    // error: the handler must take the seawall::result
    bank.start<reply<2>>({}, [](seawall::attempt&, const auto&) {}, [](reply<2>) {});
    // error: use seawall::async_pipeline from <seawall/async.hpp>
    (void)bank.guards().try_call(make<std::future<reply<100>>>);
}

void unfinished_work(const seawall::pipeline& bank, const seawall::thread_pool& pool, const seawall::failover& banks,
                     boost::asio::steady_timer& timer) {
    // error: returns a future, whose work would run unguarded: call get() inside the function
    bank.call(make<std::future<reply<1>>>);
    // error: use seawall::thread_pool::call
    (void)bank.try_call(make<std::shared_future<reply<2>>>);
    // error: returns a future
    (void)bank.try_call({}, make<std::future<reply<3>>>, [](const std::future<reply<3>>&) { return outcome{}; });
    // error: returns a future
    (void)bank.try_call(make<seawall::result<std::future<reply<4>>>>);
    // error: returns a future
    (void)pool.try_call(make<std::future<reply<5>>>);
    // error: returns a future
    (void)banks.try_call([](std::size_t) { return make<std::future<reply<6>>>(); });
    // error: returns a future
    const seawall::work_queue<int> queue{{}, [](int) { return make<std::future<reply<7>>>(); }};
    // error: use seawall::async_call or seawall::async_try_call
    (void)bank.call(make<boost::asio::awaitable<reply<8>>>);
    // error: returns an awaitable
    (void)bank.try_call(make<task>);
    // error: returns an awaitable
    (void)bank.try_call([&] { return timer.async_wait(boost::asio::deferred); });
    // error: for one that blocks, use seawall::pipeline::call
    (void)seawall::async_call(bank, {}, make<reply<9>>);
}

void copied_attempts(const seawall::pipeline& bank, const seawall::thread_pool& pool, const seawall::failover& banks) {
    using seawall::attempt;
    // error: only: an attempt cannot be copied: the function must take it by reference
    [[maybe_unused]] const int number = bank.call([](attempt current) { return current.number(); });
    // error: only: an attempt cannot be copied
    (void)bank.try_call(seawall::idempotent, [](attempt) { return 1; }).value_or(0);
    // error: only: an attempt cannot be copied
    (void)pool.try_call([](attempt) { return 1; });
    // error: only: an attempt cannot be copied
    (void)banks.try_call([](std::size_t, attempt) { return 1; });
    // error: only: an attempt cannot be copied
    (void)seawall::async_call(bank, [](attempt) { return make<boost::asio::awaitable<int>>(); });
    // error: only: an attempt cannot be copied
    const seawall::work_queue<int> queue{{}, [](int, attempt) {}};
}

void classifiers_of_pipelines() {
    const auto number = [](int) { return outcome{}; };
    // error: only: Wrap a predicate in seawall::fails_if
    const seawall::classifier bare = [](int status) { return status >= 500; };
    // error: only: must name the type of its one parameter
    const seawall::classifier generic = [](const auto&) { return outcome{}; };
    // error: only: the predicate must name the type
    const seawall::classifier vague = seawall::fails_if([](const auto&) { return true; });
    // error: only: take const std::exception&, and dynamic_cast
    const seawall::classifier derived = [](const std::system_error&) { return outcome{}; };
    // error: only: take the same type
    const seawall::classifier twice{number, number};
}

void ignored_overloads(const seawall::pipeline& bank, const seawall::thread_pool& pool) {
    const auto thrown = [](const std::exception&) { return outcome{}; };
    const auto system = [](const std::system_error&) { return outcome{}; };
    const auto logic = [](std::logic_error&) { return outcome{}; };
    const auto number = [](int) { return outcome{}; };
    const auto code = [](std::error_code) { return outcome{}; };
    const auto changing = [seen = 0](int) mutable { return outcome{.retry = ++seen > 1}; };

    // error: a classifier takes what the function returns
    bank.call({}, make<reply<1>>, number);
    // error: it must take a const reference
    bank.call({}, make<reply<2>>, overloaded{thrown, [](reply<2>&&) { return outcome{}; }});
    // error: it must take a const reference
    bank.call({}, make<std::unique_ptr<int>>, overloaded{thrown, [](std::unique_ptr<int>) { return outcome{}; }});
    // error: give a seawall::outcome
    bank.call({}, make<int>, overloaded{thrown, [](int) { return seawall::verdict::failure; }});
    // error: for a thread_pool be const itself
    pool.call({}, make<int>, overloaded{thrown, changing});
    // error: it must take all that the function returns
    (void)bank.call({}, make<seawall::result<reply<3>, std::error_code>>, overloaded{thrown, code});
    // error: take const std::exception&, and dynamic_cast
    bank.call({}, make<int>, overloaded{number, system});
    // error: take const std::exception&, and dynamic_cast
    bank.call({}, make<int>, overloaded{number, thrown, system});
    // error: take const std::exception&, and dynamic_cast
    bank.call({}, make<void>, overloaded{thrown, system, logic});

    // These are sound.
    using maybe_error = std::optional<std::runtime_error>;
    using number_or_error = std::variant<int, std::runtime_error>;
    bank.call({}, make<maybe_error>, [](const maybe_error&) { return outcome{}; });
    bank.call({}, make<number_or_error>, overloaded{thrown, [](const number_or_error&) { return outcome{}; }});
    bank.call({}, make<void>, overloaded{thrown, number, code});
    bank.call({}, make<int>, overloaded{thrown, changing});
    bank.call({}, make<std::string>,
              overloaded{thrown, [](const auto& text) { return outcome{.retry = text.empty()}; }});
    bank.call({}, make<int>, overloaded{number, [](const auto& error) { return outcome{.retry = !error.what()}; }});
    bank.call({}, make<std::runtime_error>, [](const std::runtime_error&) { return outcome{}; });
}

void dangling_views(seawall::inbound_request& request, seawall::inbound_limit& limit, const std::string& kept) {
    // error: only: would be gone before the guard reads it
    request.header = [](std::string_view name) { return std::string{name}; };
    // error: only: would be gone before the guard reads it
    limit.key = [](const seawall::inbound_request& asked) { return std::optional{std::string{asked.caller}}; };

    // These are sound.
    request.header = [&](std::string_view) -> const std::string& { return kept; };
    limit.key = &seawall::inbound_request::caller;
    limit.key = nullptr;
}
