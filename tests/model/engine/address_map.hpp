#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/execution.hpp"

namespace model::engine {

/// A fixed-size map from addresses that is emptied in constant time, as it is for each execution.
template <class T, int Bits>
class address_map {
public:
    void clear() noexcept {
        ++clearings_;
        size_ = 0;
    }

    [[nodiscard]] T* find(std::uintptr_t address) noexcept {
        slot& found = slot_for(address);
        return found.generation == generation() ? &found.value : nullptr;
    }

    T& operator[](std::uintptr_t address) noexcept {
        slot& found = slot_for(address);
        if (found.generation != generation()) {
            if (++size_ > capacity / 2) fail(fault::livelock, "too many addresses");
            found = {address, generation(), T{}};
        }
        return found.value;
    }

private:
    static constexpr std::size_t capacity = std::size_t{1} << Bits;

    struct slot {
        std::uintptr_t address;
        std::uint64_t generation;
        T value;
    };

    /// Never 0, so that a map which has yet to be cleared is empty and not full.
    [[nodiscard]] std::uint64_t generation() const noexcept { return clearings_ + 1; }

    slot& slot_for(std::uintptr_t address) noexcept {
        constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;  // Fibonacci hashing
        std::size_t index = (address * golden_ratio) >> (64 - Bits);
        while (slots_[index].generation == generation() && slots_[index].address != address) {
            index = (index + 1) % capacity;
        }
        return slots_[index];
    }

    std::array<slot, capacity> slots_{};
    std::uint64_t clearings_ = 0;
    std::size_t size_ = 0;
};

}  // namespace model::engine
