// libFuzzer's entry point. SEAWALL_FUZZ in the environment names the target.
#include <cstdint>
#include <map>

#include "targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace seawall::fuzz;
    static const auto target = [] {
        const std::map<std::string_view, void (*)(std::string_view)> all{
            {"values", policy_values}, {"headers", header_values}, {"paths", paths}, {"exchange", exchanges}};
        const char* name = std::getenv("SEAWALL_FUZZ");
        require(name != nullptr && all.contains(name), "SEAWALL_FUZZ is values, headers, paths or exchange");
        return all.at(name);
    }();
    target({reinterpret_cast<const char*>(data), size});
    return 0;
}
