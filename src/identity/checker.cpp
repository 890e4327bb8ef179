#include "identity/checker.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

namespace seawall::identity {
namespace {

// A token's end is its signature. Only a caller who already has that gets as far as the comparison of the whole text,
// so the time that the comparison takes gives nothing away.
std::size_t fingerprint(std::string_view text) {
    constexpr std::size_t enough = 32;
    return std::hash<std::string_view>{}(text.substr(text.size() - std::min(text.size(), enough)));
}

std::size_t memory_of(const token& held) {
    constexpr std::size_t bookkeeping = 320;
    std::size_t bytes =
        bookkeeping + held.text.capacity() + held.json.capacity() + held.claims.capacity() * sizeof(claim);
    for (const claim& each : held.claims) bytes += each.name.size() + each.value.size();
    return bytes;
}

// Only one thread writes, so this takes no locked instruction.
void add_one(std::atomic<std::uint64_t>& count) {
    count.store(count.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

}  // namespace

void checker::use(std::shared_ptr<key_ring> ring) {
    if (ring == ring_) return;
    ring_ = std::move(ring);
    version_ = 0;
    forget_all();
}

verdict checker::check(std::string_view text, double now) {
    if (!ring_) return {finding::no_keys};
    // The version is read first, so the keys are never older than it says.
    if (const std::uint64_t latest = ring_->version(); latest != version_) {
        version_ = latest;
        keys_ = ring_->keys();
        forget_all();
    }
    verdict found;
    if (const auto known = index_.find(fingerprint(text)); known != index_.end() && (*known->second)->text == text) {
        tokens_.splice(tokens_.begin(), tokens_, known->second);
        found.token = tokens_.front();
    } else {
        add_one(misses_);
        found = verify(text, *keys_, ring_->settings);
        if (!found.token) return found;
        remember(found.token);
    }
    found.finding = found.token->at(now);
    if (found.finding != finding::valid) found.token.reset();
    return found;
}

void checker::remember(std::shared_ptr<const token> verified) {
    const std::size_t print = fingerprint(verified->text);
    if (const auto twin = index_.find(print); twin != index_.end()) forget(twin->second);
    bytes_ += memory_of(*verified);
    tokens_.push_front(std::move(verified));
    index_[print] = tokens_.begin();
    while (bytes_ > max_bytes) forget(std::prev(tokens_.end()));
}

void checker::forget(by_recency::iterator known) {
    bytes_ -= memory_of(**known);
    index_.erase(fingerprint((*known)->text));
    tokens_.erase(known);
}

void checker::forget_all() {
    index_.clear();
    tokens_.clear();
    bytes_ = 0;
}

void checker::count(finding found) {
    add_one(findings_.at(static_cast<std::size_t>(found)));
}

void checker::add_to(status& totals) const {
    for (std::size_t index = 0; index < finding_count; ++index)
        totals.tokens[index] += findings_[index].load(std::memory_order_relaxed);
    totals.cache_misses += misses_.load(std::memory_order_relaxed);
}

}  // namespace seawall::identity
