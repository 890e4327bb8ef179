// Stands in for what is scarce in a server: a database with four connections, on which a query takes 100 ms.
// So it answers 40 a second, in order, and like a real one it goes on working for callers who have left.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <thread>

class database {
public:
    using time_point = std::chrono::steady_clock::time_point;

    // Gives the time at which it will be done.
    time_point begin_query() {
        const std::scoped_lock lock{mutex_};
        time_point& free_at = *std::ranges::min_element(connections_);
        return free_at = std::max(free_at, std::chrono::steady_clock::now()) + std::chrono::milliseconds{100};
    }

    void query() { std::this_thread::sleep_until(begin_query()); }

private:
    std::mutex mutex_;
    std::array<time_point, 4> connections_{};
};
