#pragma once

// What TOLLGATE_MODEL_PLATFORM names: the library's seam to the machine, answered by the checker.

#include <cstdint>

#define TOLLGATE_MODEL_CHECKER
#include "seam/atomic.hpp"

namespace tollgate::platform {

template <class T>
constexpr T sized(T /*shipped*/, T modelled) noexcept {
    return modelled;
}

void compiler_fence(model::place where = model::place::current()) noexcept;

inline int current_cpu() noexcept {
    return 0;
}
inline void pause() noexcept {}
inline void prefetch_for_write(const void* /*address*/) noexcept {}

/// One wake for each thread that a check can have.
inline void futex_wake_all(const atomic<std::uint32_t>* word,
                           model::place where = model::place::current()) noexcept {
    for (int i = 0; i < 4; ++i) futex_wake(word, where);
}

}  // namespace tollgate::platform
