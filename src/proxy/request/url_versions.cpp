#include "proxy/request/url_versions.hpp"

#include <functional>
#include <utility>

#include <fmt/core.h>

#include "http/text.hpp"

namespace seawall::proxy {

std::string url_without_query(const route::request& original) {
    std::string url;
    for (const char letter : original.destination ? original.site() : http::host_of(original.head.authority))
        url += http::to_lower(letter);
    for (const http::segment& each : original.forwarded_segments()) url.append("/").append(each.name);
    return url;
}

std::string_view query_of(const route::request& original) {
    return original.target.query() == "?" ? "" : original.target.query();
}

struct url_versions::stamp : std::enable_shared_from_this<stamp> {
    stamp(std::shared_ptr<url_versions> table, std::string text)
        : owner{std::move(table)}, url{std::move(text)}, serial{++owner->last_serial_} {}
    ~stamp() {
        shard& home = owner->shard_for(url);
        const std::lock_guard lock{home.mutex};
        if (!outdated) home.by_url.erase(url);
    }

    const std::shared_ptr<url_versions> owner;
    const std::string url;
    const std::uint64_t serial;
    std::atomic<bool> outdated = false;  // exactly when it has left the table
};

bool url_versions::version::is_current() const {
    return exact_ && !exact_->outdated && !(any_query_ && any_query_->outdated);
}

std::string url_versions::version::name() const {
    return fmt::format("{}.{}", exact_ ? exact_->serial : 0, any_query_ ? any_query_->serial : 0);
}

std::size_t url_versions::version::bytes() const {
    constexpr std::size_t bookkeeping = 64;
    return exact_ ? sizeof(stamp) + bookkeeping + exact_->url.size() : 0;
}

// No query is empty, so a lone `?` stands for any.
url_versions::version url_versions::now(const route::request& read) {
    std::string url = url_without_query(read);
    version found;
    if (!query_of(read).empty()) found.any_query_ = stamp_of(url + '?');
    found.exact_ = stamp_of(std::move(url.append(query_of(read))));
    return found;
}

void url_versions::note_write(const route::request& write) {
    // The store hears first, so that a GET which finds the new version here cannot find the old answer there.
    if (tells_store_.load(std::memory_order_acquire)) tell_store_(write);
    if (last_serial_.load(std::memory_order_acquire) == 0) return;
    const std::string url = url_without_query(write);
    const std::string_view query = query_of(write);
    outdate(std::string{url}.append(query));
    // A POST is often a search or a remote call. The other methods change the document, in every view of it.
    if (write.head.method != "POST") outdate(query.empty() ? url + '?' : url);
}

void url_versions::tell_of_writes(std::function<void(const route::request&)> store) {
    if (tells_store_) return;
    tell_store_ = std::move(store);
    tells_store_ = true;
}

void url_versions::outdate_all() {
    for (shard& each : shards_) {
        const std::lock_guard lock{each.mutex};
        for (const auto& [url, held] : each.by_url) held->outdated = true;
        each.by_url.clear();
    }
}

std::shared_ptr<const url_versions::stamp> url_versions::stamp_of(std::string url) {
    shard& home = shard_for(url);
    const std::lock_guard lock{home.mutex};
    if (const auto found = home.by_url.find(url); found != home.by_url.end()) {
        if (auto held = found->second->weak_from_this().lock()) return held;
        // Its destructor waits for the lock.
        found->second->outdated = true;
        home.by_url.erase(found);
    }
    auto made = std::make_shared<stamp>(shared_from_this(), std::move(url));
    home.by_url.emplace(made->url, made.get());
    return made;
}

void url_versions::outdate(std::string_view url) {
    shard& home = shard_for(url);
    const std::lock_guard lock{home.mutex};
    const auto found = home.by_url.find(url);
    if (found == home.by_url.end()) return;
    found->second->outdated = true;
    home.by_url.erase(found);
}

url_versions::shard& url_versions::shard_for(std::string_view url) {
    return shards_[std::hash<std::string_view>{}(url) % shards_.size()];
}

}  // namespace seawall::proxy
