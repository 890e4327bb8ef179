#include "fleet/host_cool_downs.hpp"

#include <algorithm>
#include <chrono>

namespace seawall::fleet {

void host_cool_downs::note(const entry& cooling, bool is_news, instant now) {
    const std::scoped_lock lock{mutex_};
    if (now >= next_sweep_) {
        next_sweep_ = now + std::chrono::seconds{1};
        std::erase_if(untold_, [&](const std::string& origin) { return ends_.at(origin) <= now; });
        std::erase_if(ends_, [now](const auto& each) { return each.second <= now; });
    }
    if (cooling.end <= now || (ends_.size() >= most_hosts && !ends_.contains(cooling.origin))) return;
    instant& end = ends_[cooling.origin];
    if (is_news && cooling.end >= end) untold_.insert(cooling.origin);
    end = std::max(end, cooling.end);
}

instant host_cool_downs::end_for(const std::string& origin) const {
    const std::scoped_lock lock{mutex_};
    const auto found = ends_.find(origin);
    return found == ends_.end() ? instant::min() : found->second;
}

std::vector<host_cool_downs::entry> host_cool_downs::take_news(std::size_t most) {
    const std::scoped_lock lock{mutex_};
    std::vector<entry> news;
    for (; !untold_.empty() && news.size() < most; untold_.erase(untold_.begin()))
        news.push_back({*untold_.begin(), ends_.at(*untold_.begin())});
    return news;
}

void host_cool_downs::clear() {
    const std::scoped_lock lock{mutex_};
    untold_.clear();
    ends_.clear();
}

}  // namespace seawall::fleet
