// What the suite in tests/drivers does not play through this adapter.
#include <atomic>

#include <gtest/gtest.h>

#include <seawall/curl_async.hpp>
#include <seawall/evil.hpp>

#include "core/support.hpp"
#include "engine/queue_loop.hpp"
#include "net/server.hpp"

namespace seawall {
namespace {

using curl_starter = std::function<void(attempt&, completion<curl_reply>)>;

void aim_at(CURL* easy, const std::string& url) {
    curl_easy_setopt(easy, CURLOPT_URL, url.c_str());
    curl_easy_setopt(easy, CURLOPT_PROXY, "");
}

template <class Client>
curl_starter get_with(Client& client, const std::string& url) {
    return [&client, url](attempt& current, const completion<curl_reply>& done) {
        client.start(current, done, [&](CURL* easy) { aim_at(easy, url); });
    };
}

std::string url_of(const net::server& server) {
    return "http://127.0.0.1:" + std::to_string(server.where().port);
}

struct own_multi_handle : testing::Test {
    std::future<result<curl_reply>> begin(const curl_starter& function, const call_options& call = idempotent) {
        return async_pipeline{bank, loop.hooks()}.future<curl_reply>(call, function);
    }

    void run_until(const std::function<bool()>& reached) {
        for (loop.run(); !reached(); loop.run()) {
            int count = 0;
            curl_multi_poll(multi.get(), nullptr, 0, 5, nullptr);
            curl_multi_perform(multi.get(), &count);
            while (const CURLMsg* message = curl_multi_info_read(multi.get(), &count)) {
                if (!transfers.finish(*message)) others.push_back(message->easy_handle);
            }
        }
    }

    result<curl_reply> await(std::future<result<curl_reply>> reply) {
        run_until([&] { return reply.wait_for(0s) == std::future_status::ready; });
        return reply.get();
    }

    manual_clock clock;
    pipeline bank{"bank", {.timeout = {.attempt = 1h, .total = 2h}}, {.clock = &clock}};
    queue_loop loop;
    std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi{curl_multi_init(), curl_multi_cleanup};
    curl_multi transfers{multi.get(), 1024};
    std::vector<CURL*> others;
};

TEST_F(own_multi_handle, transfers_that_are_not_its_own_are_left_alone) {
    const net::server quiet{{}, [](const net::request&) { return net::response{}; }};
    const curl_client own;
    aim_at(own.handle(), url_of(quiet));
    curl_multi_add_handle(multi.get(), own.handle());
    EXPECT_EQ(await(begin(get_with(transfers, url_of(quiet)))).value().status, 200);
    run_until([&] { return !others.empty(); });
    EXPECT_EQ(others, std::vector{own.handle()});
    curl_multi_remove_handle(multi.get(), own.handle());
}

TEST_F(own_multi_handle, set_up_owns_what_the_handle_points_to_until_the_transfer_ends) {
    const net::server echo{{}, [](const net::request& asked) { return net::response{.body = asked.body}; }};
    std::weak_ptr<std::string> kept;
    const curl_starter post = [&](attempt& current, const completion<curl_reply>& done) {
        transfers.start(current, done, [&, body = std::make_shared<std::string>(100, 'x')](CURL* easy) {
            kept = body;
            aim_at(easy, url_of(echo));
            curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body->c_str());
        });
    };
    auto reply = begin(post);
    loop.run();
    EXPECT_FALSE(kept.expired());
    EXPECT_EQ(await(std::move(reply)).value().body, std::string(100, 'x'));
    EXPECT_TRUE(kept.expired());
}

TEST_F(own_multi_handle, a_timeout_ends_the_transfer_and_says_whether_it_had_left) {
    const evil::server silent{evil::behaviour::silent};
    for (const bool left : {false, true}) {
        auto reply = begin(get_with(transfers, silent.url()), {.once = true});
        run_until([&] { return !left || silent.seen().requests > 0; });
        clock.advance(1h);
        loop.run();
        const failure why = reply.get().error();
        EXPECT_EQ(why.reason, reason::timeout);
        EXPECT_EQ(why.returned<curl_reply>()->code, CURLE_OPERATION_TIMEDOUT);
        EXPECT_EQ(why.sent, left);
        EXPECT_EQ(bank.status().bulkhead.in_flight, 0);
    }
}

TEST_F(own_multi_handle, a_body_past_the_ceiling_is_refused) {
    const net::server big{{}, [](const net::request&) { return net::response{.body = std::string(1025, 'x')}; }};
    EXPECT_EQ(await(begin(get_with(transfers, url_of(big)))).error().returned<curl_reply>()->code,
              CURLE_FILESIZE_EXCEEDED);
}

TEST(curl_on_a_thread, its_destructor_waits_for_calls_even_through_a_backoff) {
    std::atomic<int> asked = 0;
    const net::server flaky{{}, [&](const net::request&) { return net::response{asked++ ? 200 : 503}; }};
    std::future<result<curl_reply>> reply;
    {
        curl_thread curl;
        const pipeline bank{"bank", {.retry = {.attempts = 2}}};
        reply = async_pipeline{bank, curl.loop()}.future<curl_reply>(idempotent, get_with(curl, url_of(flaky)));
    }
    ASSERT_EQ(reply.wait_for(0s), std::future_status::ready);
    EXPECT_EQ(reply.get().value().status, 200);
}

TEST(curl_on_a_thread, a_pipeline_that_was_not_given_its_loop_is_told_so) {
    curl_thread curl;
    const evil::server healthy;
    const auto reply = async_pipeline{pipeline{"bank"}}.future<curl_reply>({}, get_with(curl, healthy.url())).get();
    EXPECT_THROW((void)reply.value(), std::logic_error);
}

}  // namespace
}  // namespace seawall
