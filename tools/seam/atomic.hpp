#pragma once

// The part of the library's platform seam that the model checker (tests/model) and the simulator
// (bench/scaling/simulator) share. Each atomic operation, fence and wait becomes a call that names
// its line of source, and each of the two programs defines those calls in its own way.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <type_traits>

#include <tollgate/deadline.hpp>

namespace model {

using place = std::source_location;

#ifdef TOLLGATE_MODEL_CHECKER
enum class order : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };
#else
using order = std::memory_order;  // the simulator also runs code that uses std::atomic
#endif
enum class update : std::uint8_t { exchange, add, subtract, bit_or, bit_and };

/// An operation on the atomic that is the `size` bytes at `address`. The model checker keeps only
/// the initial value there, and the history apart.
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

/// The operations are not instrumented, since the shipped ones have no temporaries to watch.
template <class T>
class atomic {
    using place = model::place;

public:
    constexpr atomic() noexcept = default;
    constexpr explicit atomic(T value) noexcept : value_(value) {}
    atomic(const atomic&) = delete;
    atomic& operator=(const atomic&) = delete;
#ifdef TOLLGATE_MODEL_CHECKER
    constexpr ~atomic() {
        if (!std::is_constant_evaluated()) model::destroy_atomic(this, sizeof(*this));
    }
#endif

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

    T value_{};
};

void full_fence(model::place where = model::place::current()) noexcept;
void process_fence(model::place where = model::place::current()) noexcept;
inline bool has_process_fence() noexcept {
    return true;
}

void yield(model::place where = model::place::current()) noexcept;
void nap(std::chrono::nanoseconds length, model::place where = model::place::current()) noexcept;
deadline::clock::time_point now() noexcept;

void futex_wait(const atomic<std::uint32_t>& word, std::uint32_t expected, deadline until,
                model::place where = model::place::current()) noexcept;
void futex_wake(const atomic<std::uint32_t>* word,
                model::place where = model::place::current()) noexcept;

}  // namespace tollgate::platform
