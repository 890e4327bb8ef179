// A registry's `limits`, and the guards that charge them.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <seawall/inbound.hpp>

#include "engine/watch_board.hpp"
#include "registry/store_driver.hpp"

namespace seawall::detail {

// A limit is checked only once the program uses it, so the same file may hold others for a sidecar.
class live_limits {
public:
    using selection = std::optional<std::vector<std::string>>;  // none: all that the file has

    // `settled`: the program has said what is to become of a `store`.
    live_limits(const environment& around, bool settled) : around_{around}, settled_{settled} {}

    // Only one of these four may run at a time. `check` throws if what is in use could not go on under `next`.
    void check(const config::policy& next, const std::string& source) const;
    void adopt(const config::policy& next, const std::string& source, store_session* store);
    inbound add_guard(std::string_view name, const selection& limits, const inbound_options& options);
    void begin_acquiring(std::string_view limit);

    // Thread-safe.
    std::optional<inbound> find_guard(std::string_view name) const;
    bool is_acquired(std::string_view limit) const;
    quota acquire(std::string_view limit, std::string_view key, std::int64_t cost, const call_options& call) const;
    limiter_status status(std::string_view limit) const;
    void show(board_entries& into) const;

private:
    // Never changed once it is in force: a reload makes another.
    struct edition {
        const live_limit* find(std::string_view name) const;
        const live_limit& at(std::string_view name) const;

        std::string source{};
        std::vector<live_limit> limits{};
        std::vector<config::network> trusted_proxies{};
        bool lacks_store = false;  // the file has one, and the program has not heard of it
        std::shared_ptr<quota_store> store{};
    };

    struct guard {
        inbound handle;
        selection limits;
        inbound_options options;
    };

    edition read(const config::policy& next, const std::string& source) const;
    static void require_usable(const edition& in, const config::limit& limit, bool by_guard);
    static std::vector<const live_limit*> choose(const edition& in, std::string_view name, const selection& limits);
    static inbound_options options_for(const edition& in, std::string_view name, const selection& limits,
                                       inbound_options options);
    std::shared_ptr<const edition> current() const;
    time_source& clock() const { return around_.clock ? *around_.clock : steady_time(); }

    const environment& around_;
    const bool settled_;

    mutable std::mutex mutex_;  // the four above need it only to write
    std::shared_ptr<const edition> current_ = std::make_shared<edition>();
    std::map<std::string, guard, std::less<>> guards_;
    std::set<std::string, std::less<>> acquired_;
};

}  // namespace seawall::detail
