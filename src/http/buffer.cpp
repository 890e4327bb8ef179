#include "http/buffer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>
#include <vector>

namespace seawall::http {
namespace {

constexpr std::size_t max_spare_blocks = 256;
thread_local std::vector<std::unique_ptr<char[]>> spare_blocks;

std::unique_ptr<char[]> take_storage(std::size_t capacity) {
    if (capacity != buffer::block_size || spare_blocks.empty()) return std::make_unique_for_overwrite<char[]>(capacity);
    auto block = std::move(spare_blocks.back());
    spare_blocks.pop_back();
    return block;
}

}  // namespace

void buffer::make_room(std::size_t bytes) {
    const std::string_view kept = view();
    if (kept.size() + bytes <= capacity_) {
        std::memmove(storage_.get(), kept.data(), kept.size());
    } else {
        const std::size_t capacity = std::max(block_size, std::bit_ceil(kept.size() + bytes));
        auto larger = take_storage(capacity);
        kept.copy(larger.get(), kept.size());
        clear();
        storage_ = std::move(larger);
        capacity_ = capacity;
    }
    begin_ = 0;
    end_ = kept.size();
}

void buffer::give_back() {
    if (capacity_ == block_size && spare_blocks.size() < max_spare_blocks) spare_blocks.push_back(std::move(storage_));
    storage_.reset();
    capacity_ = begin_ = end_ = 0;
}

}  // namespace seawall::http
