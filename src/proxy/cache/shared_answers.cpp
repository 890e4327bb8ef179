#include "proxy/cache/shared_answers.hpp"

#include <algorithm>

#include "http/text.hpp"
#include "proxy/cache/answer_keys.hpp"

namespace seawall::proxy {
namespace {

// Fields that say nothing of who is asking. Any other might be a credential, such as a cookie or an API key.
bool is_anonymous(std::string_view name, const config::route& on) {
    static constexpr auto prefixes = std::to_array<std::string_view>({"Sec-Fetch-", "Sec-CH-"});
    static constexpr auto names = std::to_array<std::string_view>({
        "Accept",
        "Accept-Charset",
        "Accept-Encoding",
        "Accept-Language",
        "Cache-Control",
        "Content-Type",
        "DNT",
        "If-Modified-Since",
        "If-None-Match",
        "Pragma",
        "Priority",
        "Referer",
        "Upgrade-Insecure-Requests",
    });
    return std::ranges::any_of(names, [name](auto listed) { return http::equals_ignoring_case(name, listed); }) ||
           std::ranges::any_of(prefixes,
                               [name](auto listed) { return http::starts_with_ignoring_case(name, listed); }) ||
           is_harmless(name, on);
}

// An index's body is its serial number and then the names in Vary, with commas between.
std::string_view vary_in(const stored_response& index) {
    return std::string_view{index.body}.substr(index.body.find(',') + 1);
}

// It starts with a digit and a URL's key does not, so the two cannot meet.
std::string variant_key(const stored_response& index, const request& original, const config::route& on,
                        bool is_public) {
    return index.body + variant_of(vary_in(index), original, on, is_public);
}

}  // namespace

std::string variant_of(std::string_view vary, const request& original, const config::route& on, bool is_public) {
    std::string key = is_public ? "public" : "same caller";
    append_key_fields(key, original, [&](std::string_view name) {
        // Not even a public answer passes from one verified caller to another.
        if (http::recognise(name) == http::known::seawall_claims) return false;
        return (is_public || is_anonymous(name, on)) && !http::has_token(vary, name);
    });
    return key;
}

std::string index_key(const request& original) {
    std::string url = "//";
    for (const char letter : original.site()) url += http::to_lower(letter);
    return url.append(original.target.path()).append(original.target.query());
}

shared_answers::shared_answers(std::uint64_t cache_bytes)
    : max_cached_body{std::min<std::size_t>(response_store::max_body, cache_bytes / 16)}, store_{cache_bytes} {}

shared_answers::lookup shared_answers::find(const request& original, const config::route& on) {
    const auto index = store_.find(index_key(original));
    if (!index || !index->version.is_current()) return {};
    auto newest = store_.find(variant_key(*index, original, on, true));
    auto own = store_.find(variant_key(*index, original, on, false));
    if (own && (!newest || own->received > newest->received)) newest = std::move(own);
    return {std::static_pointer_cast<const cached_response>(std::move(newest)), true};
}

void shared_answers::keep(const request& original, const url_versions::version& version, const config::route& on,
                          std::shared_ptr<cached_response> entry) {
    std::string url = index_key(original);
    const std::lock_guard lock{changing_};
    auto index = store_.find(url);
    const bool usable = index && index->version.is_current() && vary_in(*index) == entry->vary;
    // Asked after the index was, so that an answer from before a write never joins an index from after it.
    if (!version.is_current()) return;
    if (!usable) {
        index = std::make_shared<stored_response>(stored_response{
            .key = std::move(url), .version = version, .body = std::to_string(++last_serial_) + ',' + entry->vary});
        store_.keep(index);
    }
    entry->key = variant_key(*index, original, on, entry->is_public);
    // A slow answer must not replace one that was asked for later.
    const auto present = store_.find(entry->key);
    if (!present || present->received <= entry->received) store_.keep(std::move(entry));
}

}  // namespace seawall::proxy
