// The same policy file and the same dependency, on real sockets, must give the same story through every driver.
#include <fstream>
#include <future>

#include <gtest/gtest.h>

#include <seawall/evil.hpp>

#include "drivers/driver.hpp"
#include "net/eventually.hpp"
#include "proxy/wire.hpp"
#include "store/scratch_folder.hpp"

namespace seawall::drivers {
namespace {

using net::eventually;
using proxy::reply;
using proxy::wire;

class every_driver : public testing::TestWithParam<std::string> {
protected:
    // `keys` are those of the dependency, whose last endpoint is `bank`.
    void write(const std::string& keys, const std::string& earlier_endpoints = {}) const {
        std::ofstream{file} << "listen: 127.0.0.1:0\nworkers: 1\nroutes: [{prefix: /, to: bank}]\n"
                            << "dependencies: {bank: {endpoints: [" << earlier_endpoints << bank.url() << "], " << keys
                            << "}}";
    }

    void start(const std::string& keys = {}, const std::string& earlier_endpoints = {}) {
        write(keys, earlier_endpoints);
        way = make_driver(GetParam(), file);
    }

    std::future<std::string> begin(method verb = method::get, const std::stop_token& leave = {}) {
        return std::async(std::launch::async, [this, verb, leave] { return way->call(verb, leave); });
    }

    // `bank` gives these replies, in turn, and must then be asked nothing more.
    std::string play(method verb, std::initializer_list<std::string> replies) {
        auto call = begin(verb);
        for (const std::string& each : replies) bank.answer(each);
        const std::string said = call.get();
        EXPECT_TRUE(bank.idle()) << "the dependency was asked once too often";
        return said;
    }

    wire& take_request() {
        wire& connection = bank.next();
        connection.read();
        return connection;
    }

    // Once every attempt has given its slot back.
    pipeline_status settled() const {
        EXPECT_TRUE(eventually([&] { return way->guards().status().bulkhead.in_flight == 0; }));
        return way->guards().status();
    }

    bool breaker_becomes(breaker_state state) const {
        return eventually([&] { return way->guards().status().breaker.state == state; });
    }

    const std::string busy = reply(503, "busy");
    store::scratch_folder folder;
    std::filesystem::path file = folder.path() / "policy.yaml";
    proxy::puppet bank;
    std::unique_ptr<driver> way;
};

TEST_P(every_driver, a_404_is_an_answer) {
    start("breaker: {failures: 1}");
    EXPECT_EQ(play(method::get, {reply(404, "who?")}), "404 who?");
    EXPECT_EQ(play(method::get, {reply()}), "200 ok");
}

TEST_P(every_driver, a_get_is_retried_until_it_succeeds) {
    start();
    EXPECT_EQ(play(method::get, {busy, busy, reply()}), "200 ok");
    EXPECT_EQ(settled().counters.attempts, 3);
}

TEST_P(every_driver, a_call_that_fails_thrice_gives_its_last_answer_and_is_one_failure) {
    start("breaker: {failures: 2}");
    EXPECT_EQ(play(method::get, {busy, busy, reply(503, "last")}), "503 last");
    EXPECT_EQ(play(method::get, {reply()}), "200 ok");
}

TEST_P(every_driver, a_post_that_was_answered_with_503_is_not_repeated) {
    start();
    EXPECT_EQ(play(method::post, {busy}), "503 busy");
}

TEST_P(every_driver, a_kept_connection_that_dies_repeats_a_get_but_not_a_post) {
    start();
    EXPECT_EQ(play(method::get, {reply()}), "200 ok");
    auto read = begin(method::get);
    take_request().close();
    bank.answer(reply());
    EXPECT_EQ(read.get(), "200 ok");

    auto payment = begin(method::post);
    take_request().close();
    EXPECT_EQ(payment.get(), "failed");
    EXPECT_TRUE(bank.idle());
}

TEST_P(every_driver, a_post_that_could_not_connect_goes_to_the_next_endpoint) {
    const evil::server down{evil::behaviour::refuses};
    start("balance: failover", down.url() + ", ");
    EXPECT_EQ(play(method::post, {reply()}), "200 ok");
    EXPECT_EQ(settled().counters.attempts, 2);
}

TEST_P(every_driver, a_hint_to_come_back_after_the_deadline_ends_the_call) {
    start("timeout: {total: 20s}");
    EXPECT_EQ(play(method::get, {reply(503, "later", "Retry-After: 25\r\n")}), "503 later");
}

TEST_P(every_driver, retries_stop_when_the_budget_is_spent) {
    start("retry: {budget: 1%, budget_floor: 1}");
    EXPECT_EQ(play(method::get, {busy, busy}), "503 busy");
}

TEST_P(every_driver, a_timeout_hangs_up_and_counts_against_the_dependency) {
    start("timeout: {attempt: 1s}, breaker: {failures: 1, open_for: 1h}");
    auto call = begin(method::post);
    EXPECT_EQ(take_request().read_to_close(), "");
    EXPECT_EQ(call.get(), "timeout");
    EXPECT_TRUE(breaker_becomes(breaker_state::open));
    EXPECT_EQ(settled().counters.attempts, 1);
}

TEST_P(every_driver, a_caller_who_leaves_stops_the_attempt) {
    start("timeout: {attempt: 1h, total: 1h}");
    std::stop_source leave;
    auto call = begin(method::get, leave.get_token());
    wire& asked = take_request();
    leave.request_stop();
    EXPECT_EQ(asked.read_to_close(), "");
    EXPECT_EQ(call.get(), "cancelled");
    EXPECT_TRUE(eventually([&] { return settled().counters.of(reason::cancelled) == 1; }));
    EXPECT_TRUE(bank.idle());
}

TEST_P(every_driver, an_open_breaker_refuses_across_a_reload_and_a_good_probe_closes_it) {
    start("breaker: {failures: 1, open_for: 1h}");
    EXPECT_EQ(play(method::post, {busy}), "503 busy");
    ASSERT_TRUE(breaker_becomes(breaker_state::open));
    write("breaker: {failures: 1, open_for: 1h}, retry: {attempts: 2}");
    way->reload();
    EXPECT_EQ(way->guards().options().retry.attempts, 2);
    EXPECT_EQ(play(method::get, {}), "breaker_open");

    start("breaker: {failures: 1, open_for: 1ms}");
    EXPECT_EQ(play(method::post, {busy}), "503 busy");
    ASSERT_TRUE(eventually([&] { return settled().breaker.state != breaker_state::closed; }));
    ASSERT_TRUE(eventually([&] { return !way->guards().breaker().peek(std::chrono::steady_clock::now()); }));
    EXPECT_EQ(play(method::get, {reply()}), "200 ok");
    EXPECT_TRUE(breaker_becomes(breaker_state::closed));
}

TEST_P(every_driver, a_full_bulkhead_queues_one_call_and_refuses_the_next) {
    start("bulkhead: {concurrent: 1, queue: 1, wait: 25s}");
    auto first = begin();
    const wire& held = take_request();
    auto queued = begin();
    EXPECT_TRUE(eventually([&] { return way->guards().status().bulkhead.waiting == 1; }));
    EXPECT_EQ(play(method::get, {}), "bulkhead_full");

    held.send(reply(200, "first"));
    bank.answer(reply(200, "second"));
    EXPECT_EQ(first.get(), "200 first");
    EXPECT_EQ(queued.get(), "200 second");
}

// A blocking call has one thread, and so never hedges.
class every_overlapping_driver : public every_driver {};

TEST_P(every_overlapping_driver, a_hedge_answers_and_the_loser_is_cut_off_unscored) {
    start("hedge: {after: 20ms}");
    auto call = begin();
    wire& stalled = take_request();
    bank.answer(reply(200, "hedge"));
    EXPECT_EQ(call.get(), "200 hedge");
    EXPECT_EQ(stalled.read_to_close(), "");
    EXPECT_EQ(settled().breaker.failures, 0);
}

std::string name_of_driver(const testing::TestParamInfo<std::string>& info) {
    return info.param;
}

INSTANTIATE_TEST_SUITE_P(, every_driver, testing::Values("blocking", "thread_pool", "async", "asio", "sidecar"),
                         name_of_driver);
INSTANTIATE_TEST_SUITE_P(, every_overlapping_driver, testing::Values("thread_pool", "async", "asio", "sidecar"),
                         name_of_driver);

}  // namespace
}  // namespace seawall::drivers
