#pragma once

// What TOLLGATE_MODEL_PLATFORM names: the library's seam to the machine, answered by the checker.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>

#include <tollgate/deadline.hpp>

namespace model {

using place = std::source_location;

enum class order : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };
enum class update : std::uint8_t { exchange, add, subtract, bit_or, bit_and };

/// An operation on the atomic whose initial value is the `size` bytes at `address`.
struct operation {
    const void* address;
    std::size_t size;
    order ordering;
    place where;
};

std::uint64_t load(const operation& op) noexcept;
void store(const operation& op, std::uint64_t value) noexcept;
std::uint64_t modify(const operation& op, update how, std::uint64_t operand) noexcept;
bool compare_exchange(const operation& op, std::uint64_t& expected, std::uint64_t desired) noexcept;
void destroy_atomic(const void* address, std::size_t size) noexcept;

}  // namespace model

namespace tollgate::platform {

using model::order;

/// Holds only its initial value. The checker keeps its history, by address. The operations are
/// not instrumented, since watching their temporaries would only slow the search.
template <class T>
class atomic {
    using place = model::place;

public:
    constexpr atomic() noexcept = default;
    constexpr explicit atomic(T value) noexcept : initial_(value) {}
    atomic(const atomic&) = delete;
    atomic& operator=(const atomic&) = delete;
    constexpr ~atomic() {
        if (!std::is_constant_evaluated()) model::destroy_atomic(this, sizeof(*this));
    }

    [[gnu::no_sanitize_thread]] T load(order o, place where = place::current()) const noexcept {
        return from_bits(model::load({this, sizeof(*this), o, where}));
    }
    [[gnu::no_sanitize_thread]] void store(T value, order o,
                                           place where = place::current()) noexcept {
        model::store({this, sizeof(*this), o, where}, to_bits(value));
    }
    void store_again(T value, order o, place where = place::current()) noexcept {
        store(value, o, where);
    }
    [[gnu::no_sanitize_thread]] bool compare_exchange(T& expected, T desired, order o,
                                                      place where = place::current()) noexcept {
        std::uint64_t seen = to_bits(expected);
        if (model::compare_exchange({this, sizeof(*this), o, where}, seen, to_bits(desired)))
            return true;
        expected = from_bits(seen);
        return false;
    }
    T exchange(T value, order o, place where = place::current()) noexcept {
        return modify(model::update::exchange, value, o, where);
    }
    T fetch_add(T n, order o, place where = place::current()) noexcept {
        return modify(model::update::add, n, o, where);
    }
    T fetch_sub(T n, order o, place where = place::current()) noexcept {
        return modify(model::update::subtract, n, o, where);
    }
    T fetch_or(T bits, order o, place where = place::current()) noexcept {
        return modify(model::update::bit_or, bits, o, where);
    }
    T fetch_and(T bits, order o, place where = place::current()) noexcept {
        return modify(model::update::bit_and, bits, o, where);
    }

private:
    [[gnu::no_sanitize_thread]] T modify(model::update how, T operand, order o,
                                         place where) noexcept {
        return from_bits(model::modify({this, sizeof(*this), o, where}, how, to_bits(operand)));
    }

    static std::uint64_t to_bits(T value) noexcept {
        if constexpr (std::is_pointer_v<T>) {
            return reinterpret_cast<std::uintptr_t>(value);
        } else {
            return static_cast<std::uint64_t>(value);
        }
    }
    static T from_bits(std::uint64_t bits) noexcept {
        if constexpr (std::is_pointer_v<T>) {
            return reinterpret_cast<T>(bits);  // NOLINT(performance-no-int-to-ptr)
        } else {
            return static_cast<T>(bits);
        }
    }

    T initial_{};
};

template <class T>
constexpr T sized(T /*shipped*/, T modelled) noexcept {
    return modelled;
}

void full_fence(model::place where = model::place::current()) noexcept;
void compiler_fence(model::place where = model::place::current()) noexcept;
void process_fence(model::place where = model::place::current()) noexcept;
inline bool has_process_fence() noexcept {
    return true;
}

inline int current_cpu() noexcept {
    return 0;
}
inline void pause() noexcept {}
inline void prefetch_for_write(const void* /*address*/) noexcept {}
void yield(model::place where = model::place::current()) noexcept;
void nap(std::chrono::nanoseconds length, model::place where = model::place::current()) noexcept;
deadline::clock::time_point now() noexcept;

void futex_wait(const atomic<std::uint32_t>& word, std::uint32_t expected, deadline until,
                model::place where = model::place::current()) noexcept;
void futex_wake(const atomic<std::uint32_t>* word,
                model::place where = model::place::current()) noexcept;

/// One wake for each thread that a check can have.
inline void futex_wake_all(const atomic<std::uint32_t>* word,
                           model::place where = model::place::current()) noexcept {
    for (int i = 0; i < 4; ++i) futex_wake(word, where);
}

}  // namespace tollgate::platform
