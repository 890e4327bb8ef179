#include <seawall/seawall.hpp>

#if SEAWALL_VERSION < 200
#error "this needs Seawall 0.2"
#endif

int main() {
    const seawall::pipeline bank{"bank", {.retry = {.attempts = 2}}};
    const auto down = bank.try_call(seawall::idempotent, [] { return std::make_error_code(std::errc::io_error); });
    return down.error().attempts == 2 ? 0 : 1;
}
