// The hosts that a dependency with `destinations` has called, each with its addresses and its own guards.
// Addresses are small, and are kept for many hosts. Guards take 25 KB, so a host keeps them only while it is being
// called, has been lately, or has been in trouble: those of a healthy host at rest know nothing that new ones do not.
#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/pipeline.hpp>

#include "fleet/host_cool_downs.hpp"
#include "proxy/plan/destinations_status.hpp"
#include "upkeep/endpoint.hpp"

namespace seawall::proxy {

// Thread-safe. It lasts across reloads.
class host_table {
    struct host;

public:
    // Of the hosts that no call is using: the most that keep their addresses, and that keep their guards.
    static constexpr std::size_t max_unguarded = 16384;
    static constexpr std::size_t max_healthy = 256;
    static constexpr std::size_t max_troubled = 1536;

    // One call's use of a host. The table must outlive it.
    class lease {
    public:
        lease(host_table& table, const config::endpoint& where, instant now);
        lease(const lease&) = delete;
        lease& operator=(const lease&) = delete;
        ~lease();

        const pipeline& guards() const;
        const upkeep::endpoint& endpoint() const;

        void note_success(instant now);
        void note_failure(instant now);
        // The guards have learned something, as from a 429, though the call did not fail.
        void note_trouble(instant now);
        // It answered 429, and asked for that long a wait.
        void note_over_quota(duration asked, instant now);

    private:
        host_table& table_;
        host& host_;
    };

    // `whole` is the dependency's own pipeline. Each host has its options, and what an operator forces on it.
    host_table(pipeline whole, io::name_service names);
    ~host_table();

    // After `whole` has been reconfigured. Each host follows at its next call.
    void follow_reload();
    // Makes each host's `rate` hold across sidecars.
    using pace_maker = std::function<std::shared_ptr<detail::shared_pace>(const std::string& origin)>;
    void share_paces(pace_maker make);
    const std::shared_ptr<fleet::host_cool_downs>& cool_downs() const { return cool_downs_; }
    // Its time grows with the hosts that have guards, so it is not for a worker.
    destinations_status status(instant now) const;

private:
    using host_list = std::list<host>;

    host& acquire(const config::endpoint& where, instant now);
    void release(host& used);
    void read_overrides(instant now);
    void bring_up_to_date(host& used, instant now);
    void drop_guards(host& resting);
    static void move(host& which, host_list& to);

    const pipeline whole_;
    const io::name_service names_;
    const std::shared_ptr<fleet::host_cool_downs> cool_downs_ = std::make_shared<fleet::host_cool_downs>();

    mutable std::mutex mutex_;
    // A host is in one of these, the least recently used first.
    host_list in_use_;
    host_list healthy_;
    host_list troubled_;
    host_list unguarded_;
    std::map<std::string_view, host*> by_origin_;
    counters dropped_;  // by the guards that are gone

    pipeline_options options_;
    pace_maker make_pace_;
    bool forced_closed_ = false;
    bool injecting_ = false;
    std::uint64_t version_ = 1;  // of those four
    instant overrides_due_{};
    instant latest_{};
};

}  // namespace seawall::proxy
