// The least that a coroutine type can be: it starts at once, and its owner may destroy it at any suspension.
#pragma once

#include <coroutine>
#include <exception>
#include <utility>

namespace seawall {

class owned_task {
public:
    struct promise_type {
        owned_task get_return_object() { return owned_task{std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_never initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() { std::terminate(); }
    };

    owned_task(owned_task&& other) noexcept : frame_{std::exchange(other.frame_, nullptr)} {}
    ~owned_task() {
        if (frame_) frame_.destroy();
    }

    [[nodiscard]] bool done() const { return frame_.done(); }

private:
    explicit owned_task(std::coroutine_handle<> frame) : frame_{frame} {}

    std::coroutine_handle<> frame_;
};

}  // namespace seawall
