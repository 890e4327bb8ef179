#include "sidecar/directory.hpp"

#include <utility>
#include <vector>

namespace seawall::sidecar {

std::shared_ptr<const endpoint> make_endpoint(config::endpoint settings, const http::name_service& names) {
    struct owner {
        owner(config::endpoint given, const http::name_service& service)
            : kept{std::move(given)}, made{kept, {kept.address.host, service, std::chrono::steady_clock::now()}} {}
        const config::endpoint kept;
        const endpoint made;
    };
    const auto whole = std::make_shared<const owner>(std::move(settings), names);
    return {whole, &whole->made};
}

void directory::publish(std::span<const listing> listed, const pipeline& guards, instant now) {
    // The engine may have chosen an endpoint just before it left, so those that left are kept a while.
    constexpr duration kept_for = std::chrono::seconds{10};
    std::vector<listed_endpoint> names;
    {
        const std::scoped_lock lock{mutex_};
        for (auto& [url, each] : entries_) each.last_listed = std::min(each.last_listed, now);
        for (const auto& [where, healthy] : listed) {
            entry& each = entries_[where->settings.url];
            // A count of its own, which only attempts raise.
            if (each.lease.get() != where.get())
                each.lease = {std::make_shared<std::shared_ptr<const endpoint>>(where), where.get()};
            each.last_listed = never;
            names.push_back({where->settings.url, healthy});
        }
        std::erase_if(entries_, [&](const auto& each) {
            return each.second.last_listed < now - kept_for && each.second.lease.use_count() == 1;
        });
    }
    guards.set_endpoints(names);
}

std::shared_ptr<const endpoint> directory::find(std::string_view url) const {
    const std::scoped_lock lock{mutex_};
    const auto found = entries_.find(url);
    return found == entries_.end() ? nullptr : found->second.lease;
}

bool directory::in_use(std::string_view url) const {
    const std::scoped_lock lock{mutex_};
    const auto found = entries_.find(url);
    return found != entries_.end() && found->second.lease.use_count() > 1;
}

void directory::report(upkeep_status latest) {
    const std::scoped_lock lock{mutex_};
    status_ = std::move(latest);
}

upkeep_status directory::status() const {
    const std::scoped_lock lock{mutex_};
    return status_;
}

}  // namespace seawall::sidecar
