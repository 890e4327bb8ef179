// The cool-downs of one dependency's `destinations`. They outlast a host's guards, and may come from other sidecars.
#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include <seawall/time.hpp>

namespace seawall::fleet {

// Thread-safe.
class host_cool_downs {
public:
    static constexpr std::size_t most_hosts = 16384;

    struct entry {
        std::string origin;
        instant end;
    };

    // It never shortens one. `is_news`: the other sidecars have yet to be told.
    void note(const entry& cooling, bool is_news, instant now);
    // It may be past.
    instant end_for(const std::string& origin) const;
    std::vector<entry> take_news(std::size_t most);
    void clear();

    std::string heard_up_to = "0-0";  // of Redis's stream; only for the thread that reads it

private:
    mutable std::mutex mutex_;
    std::map<std::string, instant> ends_;
    std::set<std::string> untold_;  // each is in `ends_`
    instant next_sweep_{};
};

}  // namespace seawall::fleet
