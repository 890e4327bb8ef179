#include "identity/key_ring.hpp"

#include <utility>

namespace seawall::identity {

key_ring::key_ring(config::jwt_settings given, key_set first)
    : settings{std::move(given)}, keys_{std::make_shared<const key_set>(std::move(first))} {}

std::shared_ptr<const key_set> key_ring::keys() const {
    const std::scoped_lock lock{mutex_};
    return keys_;
}

void key_ring::replace(key_set next) {
    auto made = std::make_shared<const key_set>(std::move(next));
    const std::scoped_lock lock{mutex_};
    keys_.swap(made);
    ++version_;
}

std::optional<std::uint64_t> key_ring::ask_for_fetch(instant now) {
    if (settings.jwks_url.empty()) return std::nullopt;
    const std::scoped_lock lock{mutex_};
    if (!has_finished(wanted_)) return wanted_;
    if (now < next_ask_) return std::nullopt;
    next_ask_ = now + cooldown;
    // One that has already begun may be too old to have the key.
    wanted_ = begun_ + 1;
    asked_.notify_one();
    return wanted_;
}

bool key_ring::begin_fetch(duration longest, const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    asked_.wait_for(lock, stop, longest, [this] { return wanted_ > begun_; });
    ++begun_;
    return !stop.stop_requested();
}

void key_ring::finish_fetch(std::string fault) {
    const std::scoped_lock lock{mutex_};
    ++(fault.empty() ? fetches_.succeeded : fetches_.failed);
    fetches_.fault = std::move(fault);
    finished_ = begun_;
}

void key_ring::add_to(status& totals) const {
    const std::scoped_lock lock{mutex_};
    totals.keys = keys_->size();
    if (!settings.jwks_url.empty()) totals.jwks = fetches_;
}

}  // namespace seawall::identity
