#include "allocations.hpp"

#include <cstdlib>
#include <new>

namespace {
constinit thread_local std::int64_t allocations = 0;
}

std::int64_t allocations_on_this_thread() {
    return allocations;
}

void* operator new(std::size_t size) {
    ++allocations;
    if (void* block = std::malloc(size == 0 ? 1 : size)) return block;
    throw std::bad_alloc{};
}

void operator delete(void* block) noexcept {
    std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
    std::free(block);
}
