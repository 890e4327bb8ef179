// What the library's tests share.
#pragma once

#include <chrono>
#include <latch>
#include <ostream>
#include <thread>
#include <vector>

#include <seawall/seawall.hpp>

namespace seawall {

using namespace std::chrono_literals;

inline constexpr instant t0{1h};

inline void PrintTo(reason value, std::ostream* out) {
    *out << name_of(value);
}
inline void PrintTo(event_kind value, std::ostream* out) {
    *out << name_of(value);
}
inline void PrintTo(breaker_state value, std::ostream* out) {
    *out << name_of(value);
}

struct counting_wakers final : waker_source {
    waker make_waker() override {
        return [count = woken] { ++*count; };
    }
    std::shared_ptr<int> woken = std::make_shared<int>(0);
};

// Runs `work(index)` on `count` threads that start together.
template <class Work>
void race(int count, Work work) {
    std::latch ready{count};
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int index = 0; index < count; ++index) {
        threads.emplace_back([&, index] {
            ready.arrive_and_wait();
            work(index);
        });
    }
}

}  // namespace seawall
