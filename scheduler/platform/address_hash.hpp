#pragma once

#include <cstdint>

namespace tollgate::platform {

/// The top `bits` bits of a Fibonacci hash, which spreads aligned addresses evenly. With all 64, no
/// two addresses have the same.
[[nodiscard]] inline std::uint64_t hash_of(const void* address, int bits = 64) noexcept {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return (reinterpret_cast<std::uintptr_t>(address) * golden_ratio) >> (64 - bits);
}

}  // namespace tollgate::platform
