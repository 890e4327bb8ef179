// How an exchange learns who is calling, and what it does about a token that is bad.
#include <algorithm>
#include <chrono>

#include "http/text.hpp"
#include "sidecar/exchange.hpp"
#include "sidecar/worker.hpp"

namespace seawall::sidecar {
namespace {

using identity::finding;

identity::verdict judge_token(identity::checker& tokens, const http::field_list& fields) {
    constexpr std::string_view scheme = "Bearer";
    if (!fields.has(http::known::authorization)) return {finding::missing};
    // Of two, the dependency might read the one that was not checked.
    const auto value = fields.only(http::known::authorization);
    if (!value) return {finding::malformed};
    if (!http::starts_with_ignoring_case(*value, scheme)) return {finding::missing};
    const std::string_view rest = value->substr(scheme.size());
    if (!rest.starts_with(' ')) return {finding::malformed};
    const std::chrono::duration<double> now = std::chrono::system_clock::now().time_since_epoch();
    return tokens.check(http::trim(rest), now.count());
}

}  // namespace

void exchange::identify() {
    if (awaited_keys_ && waits_for_keys()) return;
    identity::verdict found = judge_token(home_.tokens, request_.head.fields);
    const bool lacks_key = found.finding == finding::unknown_key || found.finding == finding::no_keys;
    if (lacks_key && !awaited_keys_ && home_.tokens.ring()) {
        awaited_keys_ = home_.tokens.ring();
        // Even with no fetch to wait for, one may have ended just now, so the token is judged once more.
        awaited_fetch_ = awaited_keys_->ask_for_fetch(home_.loop.now()).value_or(0);
        return identify();
    }
    home_.tokens.count(found.finding);
    if (found.finding == finding::no_keys)
        return answer({.reason = ending::keys_unavailable, .detail = explain(found.finding)});

    if (found.token) {
        request_.token = std::move(found.token);
        request_.head.fields.add({http::known::seawall_claims, "Seawall-Claims", request_.token->json});
    } else if (found.finding != finding::missing || route_->settings.auth == config::auth_mode::mandatory) {
        request_.token_fault = found.finding;
    }
    admit();
}

// It looks again ever less often. That way the fetching thread needs to know nothing of requests or workers.
bool exchange::waits_for_keys() {
    constexpr duration longest = std::chrono::seconds{3};
    constexpr duration shortest = std::chrono::milliseconds{2};
    const instant now = home_.loop.now();
    const instant deadline = std::min(wait_deadline(), request_.arrived + longest);
    if (awaited_keys_->has_finished(awaited_fetch_) || now >= deadline) return false;
    wake_at_ = std::min(deadline, now + std::max(shortest, (now - request_.arrived) / 4));
    return true;
}

void exchange::refuse_token(finding fault) {
    begin_response(401, http::reason_phrase(401), ending::bad_token);
    // RFC 6750 gives no error code to a caller who sent no token.
    caller().add_field("WWW-Authenticate", fault == finding::missing ? "Bearer" : R"(Bearer error="invalid_token")");
    write_own({.reason = ending::bad_token, .detail = explain(fault)});
    end(ending::bad_token);
}

}  // namespace seawall::sidecar
