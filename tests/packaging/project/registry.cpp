#include <fstream>

#include <seawall/registry.hpp>

int main() {
    std::ofstream{"policy.yaml"} << "dependencies: {bank: {retry: {attempts: 7}}}";
    return seawall::registry{"policy.yaml"}.get("bank").options().retry.attempts == 7 ? 0 : 1;
}
