// Shedding on the process's own pressure: as it runs out of memory or file descriptors, it refuses new work, the
// least important first.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>

#include <seawall/options.hpp>
#include <seawall/outcome.hpp>

namespace seawall {

struct pressure_options {
    toggle enabled = on;
    std::optional<std::uint64_t> memory{};      // a ceiling in bytes, where it is below the system's
    std::optional<std::int64_t> descriptors{};  // likewise
    // The share of either ceiling from which work of each priority is refused.
    double sheddable = 0.85;
    double normal = 0.95;
    double critical = 0.99;

    bool operator==(const pressure_options&) const = default;
};

std::optional<option_error> validate(const pressure_options& options);

struct resource_use {
    std::uint64_t used = 0;
    std::uint64_t ceiling = 0;  // 0 when there is none
};

struct pressure_reading {
    resource_use memory{};
    resource_use descriptors{};
};

// This process's resident memory and open descriptors, with the ceilings that Linux sets them. It reads several
// files, so call it a few times a second from a thread of its own, and not for each request.
pressure_reading read_pressure();

struct pressure_status {
    bool enabled = true;
    pressure_reading reading{};          // the last, with the ceilings that apply
    std::optional<priority> shedding{};  // the most important work that is refused
    std::uint64_t refused = 0;
};

// Thread-safe. It admits everything until its first reading.
class pressure_guard {
public:
    // Throws invalid_options, as does `reconfigure`.
    explicit pressure_guard(const pressure_options& options = {});

    void update(const pressure_reading& reading);

    // Takes no lock.
    [[nodiscard]] bool admits(priority rank);

    void reconfigure(const pressure_options& options);
    [[nodiscard]] pressure_status status() const;

private:
    static constexpr int priorities = 3;

    [[nodiscard]] pressure_reading within_options() const;
    void decide();

    std::atomic<int> admitted_{priorities};  // how many priorities, from the most important down
    std::atomic<std::uint64_t> refused_{0};
    mutable std::mutex mutex_;
    pressure_options options_;
    pressure_reading reading_;
};

}  // namespace seawall
