#include "core/striped_counts.hpp"

#include <bit>

namespace seawall::detail {
namespace {

constinit std::atomic<std::uint32_t> taken_stripes{0};

struct stripe_lease {
    stripe_lease() {
        std::uint32_t taken = taken_stripes.load();
        do {
            index = std::countr_one(taken);
        } while (index != shared_stripe && !taken_stripes.compare_exchange_weak(taken, taken | 1U << index));
    }
    ~stripe_lease() {
        // Later thread-local destructors may still count.
        this_threads_stripe = shared_stripe;
        if (index != shared_stripe) taken_stripes.fetch_and(~(1U << index));
    }

    int index = shared_stripe;
};

}  // namespace

[[gnu::noinline]] int claim_stripe() {
    thread_local const stripe_lease lease;
    return this_threads_stripe = lease.index;
}

}  // namespace seawall::detail
