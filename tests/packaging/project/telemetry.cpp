#include <seawall/telemetry.hpp>

int main() {
    seawall::monitor monitor;
    monitor.guard("bank").call([] {});
    return monitor.metrics().find("seawall_calls_total{dependency=\"bank\"} 1") != std::string::npos ? 0 : 1;
}
