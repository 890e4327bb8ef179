// The demo's sample service. Like many real ones, it has a fixed pool of workers and trusts what it calls to answer.
//   GET /balance          needs nothing else
//   POST /pay?amount=N    asks the fraud check first
#pragma once

#include <chrono>
#include <memory>

#include "net/address.hpp"

namespace seawall::demo {

inline constexpr int payment_workers = 16;

// How long a customer waits. The service does no work for one who has left.
inline constexpr std::chrono::seconds patience{2};

class payment_service {
public:
    explicit payment_service(net::address fraud_check);
    // Waits for the workers, so take the fraud check down first.
    ~payment_service();

    net::address where() const;
    int busy_workers() const;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace seawall::demo
