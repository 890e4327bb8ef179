// One copy of the demo's system: customers, the payment service, the fraud check, and perhaps a sidecar between.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <vector>

#include <seawall/evil.hpp>

#include "demo/payment_service.hpp"
#include "load/generator.hpp"
#include "sidecar/server.hpp"

namespace seawall::demo {

inline constexpr int requests_per_second = 100;

enum class fraud_check_is { healthy, slow, down };

class lane {
public:
    // With options, the payment service calls the fraud check through a sidecar.
    explicit lane(std::optional<sidecar::server_options> guarded = {});
    ~lane();

    void start_customers(duration length);
    void make(fraud_check_is condition);

    load::generator& customers() { return *customers_; }
    const payment_service& payments() const { return payments_; }
    const sidecar::server& guard() const { return *sidecar_; }

private:
    evil::server fraud_check_;
    std::unique_ptr<sidecar::server> sidecar_;
    payment_service payments_;
    std::optional<load::generator> customers_;
};

}  // namespace seawall::demo
