#include <cmath>
#include <numbers>

#include <seawall/random.hpp>

namespace seawall {

double random_source::exponential(double mean) {
    return -mean * std::log1p(-unit());
}

// Box-Muller.
double random_source::normal(double mean, double deviation) {
    const double radius = std::sqrt(exponential(2));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * unit());
}

}  // namespace seawall
