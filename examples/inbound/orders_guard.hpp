// The guard of each server here. Nothing about load is tuned; the one limit is for callers with a trial key.
#pragma once

#include <chrono>
#include <optional>
#include <string_view>

#include <seawall/inbound.hpp>

inline seawall::inbound orders_guard() {
    const auto trial_key = [](const seawall::inbound_request& request) {
        const std::string_view key = request.header("X-Trial-Key");
        return key.empty() ? std::nullopt : std::optional{key};
    };
    return seawall::inbound{
        "orders", {.limits = {{.name = "trial", .options = {.rate = {1, std::chrono::hours{1}}}, .key = trial_key}}}};
}
