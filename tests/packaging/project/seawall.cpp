#include <seawall/seawall.hpp>

int main() {
    const seawall::pipeline bank{"bank", {.retry = {.attempts = 2}}};
    const auto down = bank.try_call(seawall::idempotent, [] { return std::make_error_code(std::errc::io_error); });
    return down.error().attempts == 2 ? 0 : 1;
}
