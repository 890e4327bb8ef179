#include "proxy/queueing/stored_request.hpp"

#include <algorithm>
#include <iterator>

#include <fmt/format.h>

#include "http/h1/head_parser.hpp"
#include "http/text.hpp"

namespace seawall::proxy {
namespace {

// Removes the text up to and including `end`, and gives what came before it.
std::string_view take_until(std::string_view& text, std::string_view end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(text.size(), taken.size() + end.size()));
    return taken;
}

bool outlasts_the_exchange(const http::field& line) {
    using enum http::known;
    if (line.id == seawall_attempt || line.id == seawall_timeout_ms || line.id == grpc_timeout) return false;
    // The answer is shown in a JSON document, where a compressed one would be of little use.
    if (http::equals_ignoring_case(line.name, "Accept-Encoding")) return line.value == "identity";
    return !http::equals_ignoring_case(line.name, "Seawall-Deliver-After");
}

// Releases that know nothing of destinations then refuse the message, and do not send it to the wrong place.
std::string_view first_word(std::string_view lane) {
    return lane.empty() ? "http" : "http-to";
}

std::string with_signature(std::string_view lines, std::string_view signature) {
    std::string kept{signature};
    while (!lines.empty()) {
        const std::string_view line = take_until(lines, "\r\n");
        const auto is_named = [line](std::string_view name) { return http::starts_with_ignoring_case(line, name); };
        if (is_named("webhook-id:") || is_named("webhook-timestamp:") || is_named("webhook-signature:")) continue;
        kept.append(line).append("\r\n");
    }
    return kept;
}

}  // namespace

bool can_be_read_back(const http::request_head& head) {
    constexpr std::size_t room_for_ours = 16;
    return head.fields.size() + room_for_ours <= http::max_fields;
}

void describe_request(const request& original, const config::route& via, new_message& into) {
    const http::request_head& head = original.head;
    const std::string_view path =
        original.target.path() == "*" ? "/" : original.target.path().substr(original.stripped_path);
    if (original.destination) {
        // A webhook's path is often its password. What follows a `?` is never shown.
        into.lane = original.destination->origin();
        into.subject = fmt::format("{} {}?{}", head.method, into.lane, original.destination->target);
    } else {
        into.subject = fmt::format("{} {}{}", head.method, path, original.target.query());
    }

    const auto out = std::back_inserter(into.context);
    const std::string_view repeats = !via.idempotent ? "" : *via.idempotent ? " idempotent" : " once";
    fmt::format_to(out, "{} {} {}{}{}\r\nHost: {}\r\n", first_word(into.lane), original.caller->caller().ip_text,
                   original.from_trusted_proxy ? "trusted" : "direct", repeats,
                   original.caller->caller().secure ? " tls" : "", head.authority);
    for (const http::field& line : head.fields) {
        // The delivery would not know that this token was for Seawall.
        if (original.destination && original.token && line.id == http::known::authorization) continue;
        if (outlasts_the_exchange(line)) fmt::format_to(out, "{}: {}\r\n", line.name, line.value);
    }
    if (!head.fields.has(http::known::x_request_id)) fmt::format_to(out, "X-Request-Id: {}\r\n", original.id);
    if (!original.made_key.empty()) fmt::format_to(out, "Idempotency-Key: {}\r\n", original.made_key);
    if (head.body.has_body || head.body.length) fmt::format_to(out, "Content-Length: {}\r\n", into.payload.size());
}

std::string destination_url(const message& stored) {
    std::string_view target = stored.subject;
    take_until(target, "?");
    return fmt::format("{}{}", stored.lane, target);
}

std::optional<request_origin> read_request(const message& stored, http::request_head& head,
                                           std::string_view signature) {
    std::string_view fields = stored.context;
    std::string_view origin = take_until(fields, "\r\n");
    if (take_until(origin, " ") != first_word(stored.lane)) return std::nullopt;
    const auto ip = io::ip_address::parse(take_until(origin, " "));

    // What strip_prefix left of a path may be nothing, so it is parsed behind a segment, which is then stripped again.
    std::string_view target = stored.subject;
    const std::string_view method = take_until(target, " ");
    if (!stored.lane.empty()) take_until(target, "?");
    const std::string signed_fields = signature.empty() ? "" : with_signature(fields, signature);
    if (!signature.empty()) fields = signed_fields;
    const std::string text = fmt::format("{} {}{} HTTP/1.1\r\n{}\r\n", method, stand_in_prefix, target, fields);
    const http::parsed_head parsed = http::head_parser{}.parse(text, text.size(), head);
    if (!ip || parsed.state != http::parsed_head::complete || head.body.length.value_or(0) != stored.payload.size()) {
        return std::nullopt;
    }
    request_origin found{{.ip = *ip, .ip_text = ip->text()}};
    while (!origin.empty()) {
        const std::string_view word = take_until(origin, " ");
        if (word == "trusted") found.trusted_proxy = true;
        if (word == "tls") found.peer.secure = true;
        if (word == "idempotent" || word == "once") found.idempotent = word == "idempotent";
    }
    return found;
}

stored_answer begin_answer(const http::response_head& head) {
    constexpr std::size_t longest_value = 900;
    stored_answer answer{.status = static_cast<int>(head.status)};
    for (const char* name : {"Content-Type", "Content-Encoding", "Location", "ETag"}) {
        const auto value = head.fields.only(name);
        if (value && value->size() <= longest_value) answer.headers.push_back({name, std::string{*value}});
    }
    return answer;
}

std::string write_answer(const stored_answer& answer) {
    std::string text = fmt::format("http {} {}\r\n", answer.status, answer.truncated ? "cut" : "whole");
    for (const net::header& line : answer.headers) text += fmt::format("{}: {}\r\n", line.name, line.value);
    return text.append("\r\n").append(answer.body);
}

std::optional<stored_answer> read_answer(std::string_view text) {
    std::string_view first = take_until(text, "\r\n");
    const bool is_http = take_until(first, " ") == "http";
    const auto status = http::parse_number(take_until(first, " "));
    if (!is_http || !status) return std::nullopt;
    stored_answer answer{.status = static_cast<int>(*status), .truncated = first == "cut"};
    for (std::string_view line; !(line = take_until(text, "\r\n")).empty();) {
        const std::string_view name = take_until(line, ": ");
        answer.headers.push_back({std::string{name}, std::string{line}});
    }
    answer.body = text;
    return answer;
}

}  // namespace seawall::proxy
