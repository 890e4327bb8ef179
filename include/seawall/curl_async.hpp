// libcurl transfers as attempts of an async_pipeline: on your own multi handle, or on a thread that has one.
// Link seawall::curl.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include <seawall/async.hpp>
#include <seawall/curl.hpp>

namespace seawall {

// Adds transfers to a multi handle that you drive, and that may carry others too. Not thread-safe: give the
// async_pipeline the loop that drives the handle. It must outlive its calls, and the handle must outlive it.
class curl_multi {
public:
    explicit curl_multi(CURLM* multi, std::size_t max_body = detail::default_max_body)
        : multi_{multi}, max_body_{max_body} {}
    curl_multi(const curl_multi&) = delete;
    curl_multi& operator=(const curl_multi&) = delete;
    ~curl_multi() {
        while (!running_.empty()) end(running_.begin()->first, CURLE_ABORTED_BY_CALLBACK);
    }

    // `set_up` takes a fresh CURL*, and sets the URL and any other option but TIMEOUT_MS, NOSIGNAL, WRITE* and PREREQ*.
    // It runs at once, and is kept until the transfer ends, so it can own a header list or a body.
    template <class SetUp>
    void start(attempt& current, const completion<curl_reply>& done, SetUp set_up) {
        const auto kept = std::make_shared<SetUp>(std::move(set_up));
        auto fresh = std::make_unique<transfer>(current, done, kept);
        CURL* easy = fresh->easy.get();
        if (!easy) throw std::bad_alloc{};
#if LIBCURL_VERSION_NUM >= 0x075700
        // Otherwise ending a transfer waits for its DNS look-up, and the whole loop with it.
        curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
#endif
        (*kept)(easy);
        fresh->progress.emplace(easy, current, max_body_);
        running_.emplace(easy, std::move(fresh));
        if (curl_multi_add_handle(multi_, easy) != CURLM_OK) return end(easy, CURLE_FAILED_INIT);
        done.on_cancel([this, easy, &current] { end(easy, detail::curl_transfer::why_stopped(current)); });
    }

    // Give it each message from curl_multi_info_read. If it is true, the transfer was one of these, and is now gone.
    bool finish(const CURLMsg& message) {
        if (message.msg != CURLMSG_DONE || !running_.contains(message.easy_handle)) return false;
        end(message.easy_handle, message.data.result);
        return true;
    }

private:
    struct transfer {
        transfer(attempt& made_in, completion<curl_reply> on_end, std::shared_ptr<void> options)
            : current{made_in}, done{std::move(on_end)}, set_up{std::move(options)} {}

        attempt& current;
        completion<curl_reply> done;
        std::shared_ptr<void> set_up;
        std::optional<detail::curl_transfer> progress;
        // Last, because it points into the others.
        std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> easy{curl_easy_init(), curl_easy_cleanup};
    };

    void end(CURL* easy, CURLcode code) {
        std::unique_ptr<transfer> ended = std::move(running_.extract(easy).mapped());
        curl_multi_remove_handle(multi_, easy);
        curl_reply reply = ended->progress->reply(code, ended->current);
        // The handle goes first: it may point into the call's function, which `done` may destroy.
        const completion<curl_reply> done = std::move(ended->done);
        ended.reset();
        done(std::move(reply));
    }

    CURLM* multi_;
    std::size_t max_body_;
    std::map<CURL*, std::unique_ptr<transfer>> running_;
};

// For a program that has no loop: one thread that drives a multi handle, and keeps its connections open.
// Handlers and coroutines run on that thread, so they must not block or throw.
class curl_thread {
public:
    explicit curl_thread(std::size_t max_body = detail::default_max_body) : transfers_{multi_.get(), max_body} {}
    curl_thread(const curl_thread&) = delete;
    curl_thread& operator=(const curl_thread&) = delete;

    // Waits until every call on its loop has been answered, so it must not run on that loop.
    ~curl_thread() {
        post([this] { stopping_ = true; });
        thread_.join();
    }

    // For the async_pipeline. It must begin no call once this is gone.
    [[nodiscard]] event_loop loop() {
        return {.post = [this](event_loop::task work) { post(std::move(work)); },
                .set_timer = [this](std::chrono::milliseconds delay, event_loop::task ring) -> event_loop::task {
                    const time_source::alarm_id timer{steady_time().now() + delay, ++timers_made_};
                    timers_.emplace(timer, std::move(ring));
                    return [this, timer, waiting = waiting_] { timers_.erase(timer); };
                }};
    }

    // As curl_multi::start.
    template <class SetUp>
    void start(attempt& current, const completion<curl_reply>& done, SetUp set_up) {
        if (std::this_thread::get_id() != thread_.get_id()) {
            throw std::logic_error{"curl_thread::start was called off its thread: give the async_pipeline its loop()"};
        }
        transfers_.start(current, done, std::move(set_up));
    }

private:
    static CURLM* make_multi() {
        CURLM* multi = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_multi_init() : nullptr;
        if (!multi) throw std::runtime_error{"libcurl could not make a multi handle"};
        return multi;
    }

    void post(event_loop::task work) {
        const std::scoped_lock lock{mutex_};
        posted_.push_back(std::move(work));
        if (posted_.size() == 1) curl_multi_wakeup(multi_.get());
    }

    std::vector<event_loop::task> take_posted() {
        const std::scoped_lock lock{mutex_};
        return std::exchange(posted_, {});
    }

    bool has_posted() {
        const std::scoped_lock lock{mutex_};
        return !posted_.empty();
    }

    // Gives the milliseconds until the next one.
    int ring_timers() {
        const instant now = steady_time().now();
        while (!timers_.empty() && timers_.begin()->first.first <= now) timers_.extract(timers_.begin()).mapped()();
        duration wait = std::chrono::minutes{1};
        if (!timers_.empty()) wait = std::min(wait, timers_.begin()->first.first - now);
        return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(wait).count());
    }

    void run() {
        for (;;) {
            for (const event_loop::task& work : take_posted()) work();
            int running = 0;
            int unread = 0;
            curl_multi_perform(multi_.get(), &running);
            while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &unread)) transfers_.finish(*message);
            const int wait = ring_timers();
            if (has_posted()) continue;
            if (stopping_ && running == 0 && waiting_.use_count() == 1) return;
            curl_multi_poll(multi_.get(), nullptr, 0, wait, nullptr);
        }
    }

    std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{make_multi(), curl_multi_cleanup};
    std::mutex mutex_;  // guards `posted_`
    std::vector<event_loop::task> posted_;
    std::map<time_source::alarm_id, event_loop::task> timers_;
    std::uint64_t timers_made_ = 0;
    // Until it is answered, a call has a task posted or holds a timer's cancel function, which shares this.
    std::shared_ptr<void> waiting_ = std::make_shared<char>();
    bool stopping_ = false;
    curl_multi transfers_;
    std::thread thread_{[this] { run(); }};
};

}  // namespace seawall
