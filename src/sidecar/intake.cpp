#include "sidecar/intake.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <utility>

#include <fmt/format.h>

#include "config/text.hpp"
#include "http/text.hpp"
#include "sidecar/sender.hpp"
#include "sidecar/stored_request.hpp"

namespace seawall::sidecar {
namespace {

std::atomic<std::size_t> unstored_bytes = 0;

// The draft standard puts the key in quotes, and most clients do not.
std::string_view callers_key(const http::field_list& fields) {
    const std::string_view key = fields.only(http::known::idempotency_key).value_or("");
    return key.size() >= 2 && key.starts_with('"') && key.ends_with('"') ? key.substr(1, key.size() - 2) : key;
}

bool says_who_calls(std::string_view field_name) {
    constexpr auto signs =
        std::to_array<std::string_view>({"auth", "cookie", "token", "secret", "session", "api-key", "apikey", "api_key",
                                         "user", "tenant", "account", "client-id", "cert"});
    const std::string name = config::lower_case(field_name);
    return name != "user-agent" && name != "sec-fetch-user" &&
           std::ranges::any_of(signs, [&](std::string_view sign) { return name.find(sign) != std::string::npos; });
}

// To take one caller for two only stores a duplicate, under the same key. To take two for one would lose a message.
std::string caller_of(const request& original, const config::queue_settings& settings, const route& via) {
    using source = config::request_key::source;
    std::string storage;
    std::vector<std::string> marks;
    const auto mark = [&](const config::request_key& which) {
        const std::string_view value = original.key(which, storage);
        if (!value.empty())
            marks.push_back(fmt::format("{}={}:{}", config::lower_case(which.name), value.size(), value));
    };
    if (settings.caller) {
        if (settings.caller->from == source::global) return {};
        mark(*settings.caller);
    }
    const bool by_claim = !marks.empty() && settings.caller->from == source::claim;
    if (marks.empty()) {
        for (const http::field& line : original.head.fields) {
            // A verified token is renewed now and then. What it says is marked below.
            if (original.token && line.id == http::known::authorization) continue;
            if (says_who_calls(line.name))
                marks.push_back(fmt::format("{}: {}", config::lower_case(line.name), line.value));
        }
        for (const limit* each : via.limits) {
            const config::request_key& key = each->settings.key;
            if (key.from != source::ip && !http::equals_ignoring_case(key.name, "Host")) mark(key);
        }
    }
    if (original.token && !by_claim) marks.push_back("verified " + original.token->holder());
    if (marks.empty()) mark({.from = source::ip});
    std::ranges::sort(marks);
    return fmt::format("{}\n{}", config::lower_case(http::host_of(original.head.authority)), fmt::join(marks, "\n"));
}

}  // namespace

std::optional<problem> prepare_for_queue(request& original) {
    constexpr std::size_t longest_key = 1024;
    const http::field_list& fields = original.head.fields;
    if (!fields.has(http::known::idempotency_key)) {
        original.made_key = make_idempotency_key();
    } else if (const std::string_view key = callers_key(fields); key.empty() || key.size() > longest_key) {
        return problem{.detail = "Idempotency-Key must be one value of 1 to 1024 bytes"};
    }
    return std::nullopt;
}

void intake::start(const message_queue& into, const route& via, instant now) {
    reset();
    queue_ = &into;
    route_ = &via;
    began_ = now;
    if (original_.head.body.length > into.settings.options.max_message) return refuse(ending::too_large);
    if (!can_be_read_back(original_.head)) return refuse(ending::too_large);
    read_requested_time();
    if (!refusal_ && original_.head.expects_continue && !original_.body.complete())
        original_.caller->send_interim(100, {});
}

void intake::read_requested_time() {
    using namespace std::chrono;
    constexpr std::string_view name = "Seawall-Deliver-After";
    const http::field_list& fields = original_.head.fields;
    const auto is_named = [&](const http::field& line) { return http::equals_ignoring_case(line.name, name); };
    if (std::ranges::none_of(fields, is_named)) return;

    const std::string_view value = fields.only(name).value_or("");
    const timestamp now = ceil<milliseconds>(system_clock::now());
    const auto furthest = ceil<seconds>(queue_->settings.options.retention);
    if (const auto count = http::parse_number(value); count && std::cmp_less_equal(*count, furthest.count())) {
        offered_.not_before = now + seconds{*count};
    } else if (const auto date = http::parse_date(value); date && *date <= now + furthest) {
        offered_.not_before = *date;
    } else {
        refuse(ending::bad_request,
               "Seawall-Deliver-After must be whole seconds or an HTTP date, within the queue's retention");
    }
}

bool intake::advance(instant now, waker_source& wakers) {
    if (!refusal_ && !receipt_.expected() && read_body(now)) offer(now, wakers);
    if (refusal_) return true;
    const receipt* given = receipt_.arrived();
    if (given == nullptr) {
        if (receipt_.expected() && now >= wake_at_)
            refuse(ending::queue_unavailable, "the store did not answer in time");
        return refusal_.has_value();
    }
    if (given->result == acceptance::key_reused) refuse(ending::key_reused);
    if (given->result == acceptance::too_large) refuse(ending::too_large);
    if (given->result == acceptance::queue_full) refuse(ending::queue_full);
    if (given->result == acceptance::queue_unavailable) refuse(ending::queue_unavailable);
    return true;
}

// True once it is whole.
bool intake::read_body(instant now) {
    std::string& body = offered_.payload;
    wake_at_ = now;
    for (int turn = 0; turn < parts_per_turn; ++turn) {
        const http::body_part part = original_.body.read(body.size());
        counted_bytes_ += part.data.size();
        const std::size_t in_all = unstored_bytes += part.data.size();
        if (in_all > max_unstored_bytes) {
            refuse(ending::overloaded, "too many large messages are arriving at once");
        } else if (part.state == http::progress::broken || counted_bytes_ > queue_->settings.options.max_message) {
            refuse(ending::too_large);
        }
        if (refusal_) return false;
        body += part.data;
        if (part.state == http::progress::done) return true;
        if (part.state == http::progress::more) continue;

        const config::transport_timeouts& allowed = queue_->to.settings.timeout;
        wake_at_ = std::min(std::max(began_, original_.caller->last_activity()) + allowed.idle, began_ + allowed.body);
        if (now >= wake_at_) original_.body.blame_caller({.reason = ending::slow_request});
        break;
    }
    return false;
}

void intake::offer(instant now, waker_source& wakers) {
    describe_request(original_, offered_);
    offered_.fresh_key = !original_.made_key.empty();
    offered_.key = offered_.fresh_key ? std::string_view{original_.made_key} : callers_key(original_.head.fields);
    if (!offered_.fresh_key) offered_.caller = caller_of(original_, queue_->settings, *route_);
    wake_at_ = now + queue_->to.settings.options.timeout.total;
    queue_->stored->accept(std::move(offered_), receipt_.expect(wakers.make_waker()));
    forget_body();
}

void intake::refuse(ending why, std::string_view detail) {
    if (why == ending::too_large) detail = "the request exceeds what the queue takes in one message";
    refusal_ = {.reason = why, .detail = detail, .queue = queue_->settings.name};
    forget_body();
}

void intake::forget_body() {
    unstored_bytes -= std::exchange(counted_bytes_, 0);
    // Assigning would keep the memory.
    const new_message dropped = std::exchange(offered_, {});
}

void intake::reset() {
    if (std::exchange(queue_, nullptr) == nullptr) return;
    forget_body();
    receipt_.reset();
    refusal_.reset();
}

}  // namespace seawall::sidecar
