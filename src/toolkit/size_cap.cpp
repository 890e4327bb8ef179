#include <seawall/size_cap.hpp>

namespace seawall {

result<void> size_cap::add(std::uint64_t units) {
    exceeded_ = exceeded_ || units > left_;
    left_ = exceeded_ ? 0 : left_ - units;
    if (exceeded_) return failure{.reason = reason::too_large};
    return {};
}

}  // namespace seawall
