#pragma once

#include <cfenv>
#include <cstdint>

namespace tollgate::platform {

/// The part of a thread's floating-point environment that changes results: the direction of
/// rounding, and whether subnormal numbers are flushed to zero. It is one register where the
/// processor has one, so that a fork can afford to record it.
class float_modes {
public:
    float_modes() = default;

    [[nodiscard]] static float_modes of_this_thread() noexcept { return float_modes(read()); }

    [[nodiscard]] bool operator==(const float_modes& other) const noexcept {
        return ((bits_ ^ other.bits_) & mask) == 0;
    }

    /// Leaves the exception flags and traps as they are.
    void apply() const noexcept {
#if defined(__x86_64__)
        std::fesetround(static_cast<int>((bits_ >> 3) & FE_TOWARDZERO));  // for long double too
        __builtin_ia32_ldmxcsr((read() & ~mask) | (bits_ & mask));
#elif defined(__aarch64__)
        const std::uint64_t next = (read() & ~mask) | (bits_ & mask);
        asm volatile("msr fpcr, %0" : : "r"(next));
#else
        std::fesetround(static_cast<int>(bits_));
#endif
    }

private:
    explicit float_modes(std::uint32_t bits) noexcept : bits_(bits) {}

#if defined(__x86_64__)
    static constexpr std::uint32_t mask = 0xe040;  // of MXCSR: FTZ, RC and DAZ
    static std::uint32_t read() noexcept { return __builtin_ia32_stmxcsr(); }
#elif defined(__aarch64__)
    static constexpr std::uint32_t mask = 0x3c80000;  // of FPCR: DN, FZ, RMode and FZ16
    static std::uint32_t read() noexcept {
        std::uint64_t value = 0;
        asm volatile("mrs %0, fpcr" : "=r"(value));
        return static_cast<std::uint32_t>(value);
    }
#else
    static constexpr std::uint32_t mask = UINT32_MAX;
    static std::uint32_t read() noexcept { return static_cast<std::uint32_t>(std::fegetround()); }
#endif

    std::uint32_t bits_;
};

/// Runs a scope under given modes.
class float_modes_guard {
public:
    /// Null leaves the modes alone.
    explicit float_modes_guard(const float_modes* wanted) noexcept {
        if (wanted == nullptr) return;
        own_ = float_modes::of_this_thread();
        has_changed_ = own_ != *wanted;
        if (has_changed_) wanted->apply();
    }
    float_modes_guard(const float_modes_guard&) = delete;
    float_modes_guard& operator=(const float_modes_guard&) = delete;
    ~float_modes_guard() {
        if (has_changed_) own_.apply();
    }

private:
    float_modes own_{};
    bool has_changed_ = false;
};

}  // namespace tollgate::platform
