// What the tools' tests share.
#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <system_error>

#include <gmock/gmock.h>

#include "core/support.hpp"
#include "net/eventually.hpp"

namespace seawall {

using net::eventually;
using testing::ElementsAre;
using testing::HasSubstr;

inline const std::error_code reset_error = std::make_error_code(std::errc::connection_reset);
inline const std::error_code refused_error = std::make_error_code(std::errc::connection_refused);

// Holds work until the test opens it, or the work's attempt is stopped.
class gate {
public:
    // False if the attempt was stopped first.
    bool pass(attempt& current) {
        const std::stop_token stop = current.stop_token();
        std::unique_lock lock{mutex_};
        ++arrived_;
        changed_.notify_all();
        return changed_.wait(lock, stop, [this] { return open_; });
    }

    void await_arrivals(int count) {
        std::unique_lock lock{mutex_};
        changed_.wait(lock, [&] { return arrived_ >= count; });
    }

    void open() {
        const std::scoped_lock lock{mutex_};
        open_ = true;
        changed_.notify_all();
    }

private:
    std::mutex mutex_;
    std::condition_variable_any changed_;
    int arrived_ = 0;
    bool open_ = false;
};

template <class Work>
auto meanwhile(Work work) {
    return std::async(std::launch::async, std::move(work));
}

template <class Value>
std::optional<reason> reason_of(const result<Value>& answer) {
    return answer ? std::nullopt : std::optional{answer.error().reason};
}

// Advances a clock on which one background thread sleeps, and waits until that thread has caught up.
inline void advance_and_settle(manual_clock& clock, duration by) {
    clock.await_sleepers(1);
    clock.advance(by);
    clock.await_sleepers(1);
}

template <class Make>
std::string complaint_of(Make make) {
    try {
        make();
    } catch (const invalid_options& error) {
        return error.what();
    }
    return "none";
}

}  // namespace seawall
