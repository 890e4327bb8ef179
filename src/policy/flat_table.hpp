// A map from keys that are already hashes, in one array: a look-up among a million costs one cache miss, not three.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace seawall::detail {

// Linear probing. A key is never 0. Inserting and erasing move the values.
template <class Value>
class flat_table {
public:
    Value* find(std::uint64_t key) {
        if (slots_.empty()) return nullptr;
        slot& found = slots_[place_of(key)];
        return found.key == key ? &found.value : nullptr;
    }

    // The key must be new.
    Value& insert(std::uint64_t key) {
        if (++size_ > slots_.size() / 4 * 3) grow();
        slot& free = slots_[place_of(key)];
        free.key = key;
        return free.value;
    }

    // The key must be there. Its followers close the gap, so that no tombstones pile up.
    void erase(std::uint64_t key) {
        std::size_t gap = place_of(key);
        for (std::size_t at = wrap(gap + 1); slots_[at].key != 0; at = wrap(at + 1)) {
            if (wrap(at - home_of(slots_[at].key)) < wrap(at - gap)) continue;
            slots_[gap] = std::move(slots_[at]);
            gap = at;
        }
        slots_[gap] = {};
        --size_;
    }

    template <class Visitor>
    void for_each(Visitor visit) {
        for (slot& each : slots_) {
            if (each.key != 0) visit(each.value);
        }
    }

private:
    struct slot {
        std::uint64_t key = 0;
        Value value{};
    };

    [[nodiscard]] std::size_t wrap(std::size_t place) const { return place & (slots_.size() - 1); }
    // The lowest bits are left to the caller.
    [[nodiscard]] std::size_t home_of(std::uint64_t key) const { return wrap(key >> 2); }

    // Where the key is, or would go.
    [[nodiscard]] std::size_t place_of(std::uint64_t key) const {
        std::size_t at = home_of(key);
        while (slots_[at].key != 0 && slots_[at].key != key) at = wrap(at + 1);
        return at;
    }

    void grow() {
        std::vector<slot> old = std::exchange(slots_, std::vector<slot>(std::max<std::size_t>(slots_.size() * 2, 4)));
        for (slot& each : old) {
            if (each.key != 0) slots_[place_of(each.key)] = std::move(each);
        }
    }

    std::vector<slot> slots_;
    std::size_t size_ = 0;
};

}  // namespace seawall::detail
