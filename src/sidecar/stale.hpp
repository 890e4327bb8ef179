// The rules of the `stale` fallback: which GETs are the same, which answers are kept, and how one is served.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/stream.hpp"
#include "sidecar/plan.hpp"
#include "sidecar/request.hpp"
#include "sidecar/stale_store.hpp"

namespace seawall::sidecar {

// Equal for two requests only if neither could be shown something that is not its own. Empty if it is no plain GET.
std::string same_get_key(const request& original, const config::route& route);

// Drops the stored answer that `head` supersedes. If `head` may be kept, returns its entry, which lacks only the body.
std::shared_ptr<stored_response> note_answer(stale_store& store, const request& original, const route& via,
                                             const http::response_head& head, instant now);

// Null if there is none that `rule` allows.
std::shared_ptr<const stored_response> find_stale(stale_store& store, const request& original, const route& via,
                                                  const config::stale_fallback& rule, instant now);

// Follows `begin_response`, and ends the response. `failed_status` is the dependency's, or 0.
void write_stale(http::server_stream& caller, const stored_response& stored, unsigned failed_status, instant now);

}  // namespace seawall::sidecar
