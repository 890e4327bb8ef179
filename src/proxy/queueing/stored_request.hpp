// A request as a queue's message, and a response as its answer. Both are stored: docs/stored-layouts.md describes them.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <seawall/message.hpp>

#include "http/stream.hpp"
#include "net/message.hpp"
#include "proxy/request/request.hpp"

namespace seawall::proxy {

// False if the fields that are added to a stored request would make more than any request may have.
bool can_be_read_back(const http::request_head& head);

// Fills in the subject, the context and the lane, once the payload is whole.
void describe_request(const request& original, const config::route& via, new_message& into);

struct request_origin {
    http::peer peer;
    bool trusted_proxy = false;
    std::optional<bool> idempotent{};  // if its route said
};

inline constexpr std::string_view stand_in_prefix = "/-";

// The head's target begins with `stand_in_prefix`. Nothing if the message is not a request, as when a program has put
// it in a sidecar's queue. `signature` is header lines that take the place of the stored ones of their names.
std::optional<request_origin> read_request(const message& stored, http::request_head& head,
                                           std::string_view signature = {});

// Of a message that has a lane.
std::string destination_url(const message& stored);

struct stored_answer {
    static constexpr std::size_t max_body = std::size_t{60} * 1024;

    int status = 0;
    bool truncated = false;
    net::header_list headers{};
    std::string body{};
};

// It keeps only the fields that say what the body is, or where its subject can be found.
stored_answer begin_answer(const http::response_head& head);
std::string write_answer(const stored_answer& answer);
std::optional<stored_answer> read_answer(std::string_view text);

}  // namespace seawall::proxy
