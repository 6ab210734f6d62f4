#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "simulator/costs.hpp"

namespace tollgate::simulator {

/// A time for each of a few slots, and which is earliest. Of equal times the lower slot is first.
///
/// It is a tournament tree. A key holds a time and its slot, so that a match is one comparison and
/// no branch, which matters because the simulator asks at nearly every cache miss.
class agenda {
    static constexpr int slot_bits = 11;

public:
    static constexpr std::size_t most_slots = std::size_t{1} << slot_bits;
    static constexpr ticks never{INT64_MAX >> slot_bits};  // over an hour

    explicit agenda(std::size_t slots)
        : leaves_(std::bit_ceil(slots)), keys_(2 * leaves_, INT64_MAX) {}

    void set(std::size_t slot, ticks when) noexcept {
        std::int64_t key = (when.count() << slot_bits) | static_cast<std::int64_t>(slot);
        std::size_t node = leaves_ + slot;
        for (; node > 1; node /= 2) {
            keys_[node] = key;
            key = std::min(key, keys_[node ^ 1]);
        }
        keys_[1] = key;
    }

    [[nodiscard]] ticks first_time() const noexcept { return ticks(keys_[1] >> slot_bits); }
    [[nodiscard]] std::size_t first_slot() const noexcept {
        return static_cast<std::size_t>(keys_[1]) % most_slots;
    }

private:
    std::size_t leaves_;
    std::vector<std::int64_t> keys_;
};

}  // namespace tollgate::simulator
