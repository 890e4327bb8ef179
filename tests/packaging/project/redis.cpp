#include <seawall/redis.hpp>

int main() {
    const seawall::registry policy{seawall::policy_text{"limits: {jobs: {rate: 1/1h}}"},
                                   {.store = seawall::redis_store()}};
    return policy.acquire("jobs") && !policy.inbound("door").admit({}) ? 0 : 1;
}
