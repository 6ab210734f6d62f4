#pragma once

// The seam to the machine: every atomic, fence, spin, futex call and clock read in the library
// comes through this header. Defining TOLLGATE_MODEL_PLATFORM as another header's name swaps them
// all, which is how the model checker runs the shipped source.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/atomic.hpp>

#ifndef TOLLGATE_MODEL_PLATFORM

namespace tollgate::platform {

/// Picks a size. The model checker picks the second, so that edge cases come within a few steps.
template <class T>
constexpr T sized(T shipped, T /*modelled*/) noexcept {
    return shipped;
}

inline void full_fence() noexcept {
#ifdef TOLLGATE_THREAD_SANITIZER
    // ThreadSanitizer rejects fences. None of ours publishes data, so it need not see them.
    thread_local std::atomic<int> unshared;
    unshared.fetch_add(1, order::seq_cst);
#else
    std::atomic_thread_fence(order::seq_cst);
#endif
}

/// Whether process_fence() works here. The first call registers the process with the kernel.
bool has_process_fence() noexcept;

/// Runs a full fence on every running thread of the process. Costs microseconds.
void process_fence() noexcept;

inline void pause() noexcept {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb" ::: "memory");
#endif
}

/// The CPU that the caller is running on, or 0 where the system does not say.
int current_cpu() noexcept;

void yield() noexcept;
void nap(std::chrono::nanoseconds length) noexcept;

inline deadline::clock::time_point now() noexcept {
    return deadline::clock::now();
}

/// Sleeps while `word` holds `expected`, until woken or `until`. May return for no reason.
void futex_wait(const atomic<std::uint32_t>& word, std::uint32_t expected, deadline until) noexcept;

/// Wakes a sleeper on `word`. Only the address is used, so the word may be gone by now.
void futex_wake(const atomic<std::uint32_t>* word) noexcept;
void futex_wake_all(const atomic<std::uint32_t>* word) noexcept;

}  // namespace tollgate::platform

#endif

namespace tollgate::detail {

using platform::atomic;
using platform::order;

/// Keeps fields that different threads write apart, without over-aligning their class.
inline constexpr std::size_t cache_line = 64;
struct line_gap {
    line_gap() noexcept {}  // NOLINT(modernize-use-equals-default): leaves the bytes unwritten
    std::array<std::byte, cache_line - sizeof(void*)> unused;
};

inline bool has_passed(deadline until) noexcept {
    return !until.is_never() && platform::now() >= until.when();
}

/// A store-then-load handshake whose one side runs constantly and whose other is rare. With
/// `light()` between the store and the load on one side and `heavy()` on the other, at least one
/// side sees the other's store.
class fence_pair {
public:
    explicit fence_pair(bool asymmetric) noexcept : asymmetric_(asymmetric) {}

    [[nodiscard]] bool asymmetric() const noexcept { return asymmetric_; }

    void light() const noexcept {
        if (asymmetric_) [[likely]] {
            platform::compiler_fence();
        } else {
            platform::full_fence();
        }
    }
    void heavy() const noexcept {
        if (asymmetric_) {
            platform::process_fence();
        } else {
            platform::full_fence();
        }
    }

private:
    bool asymmetric_;
};

}  // namespace tollgate::detail
