#include "sidecar/pressure_sampler.hpp"

#include <malloc.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <utility>

namespace seawall::sidecar {

std::jthread sample_pressure(std::shared_ptr<pressure_guard> guard, std::function<pressure_reading()> read) {
    guard->update(read());
    return std::jthread{[guard = std::move(guard), read = std::move(read)](const std::stop_token& stop) {
        constexpr std::chrono::milliseconds period{200};
        std::mutex mutex;
        std::unique_lock lock{mutex};
        std::condition_variable_any pause;
        while (!pause.wait_for(lock, stop, period, [&stop] { return stop.stop_requested(); })) {
            // The allocator keeps what was freed. Counted as used, it would keep the shedding on for ever.
            if (guard->status().shedding) ::malloc_trim(0);
            guard->update(read());
        }
    }};
}

}  // namespace seawall::sidecar
