#pragma once

// What TOLLGATE_MODEL_PLATFORM names: the library's seam to the machine, answered by the simulator.

#include <cstdint>

#include "seam/atomic.hpp"

namespace tollgate::platform {

template <class T>
constexpr T sized(T shipped, T /*modelled*/) noexcept {
    return shipped;
}

/// Simulated memory is sequentially consistent. Orderings only decide what an operation costs.
inline void compiler_fence() noexcept {}

int current_cpu() noexcept;
void pause() noexcept;
void prefetch_for_write(const void* address) noexcept;
void futex_wake_all(const atomic<std::uint32_t>* word) noexcept;

}  // namespace tollgate::platform
