#pragma once

#include <array>
#include <cstdint>

#include <tollgate/detail/atomic.hpp>

namespace tollgate::detail {

class admission_policy;
class waiter;

/// The ends of an intrusive list; scheduler/sync/list.hpp has the operations.
template <class T>
struct list_ends {
    T* first = nullptr;
    T* last = nullptr;
};

/// The fields of a semaphore. scheduler/sync/counter.hpp has the protocol.
struct semaphore_state {
    static constexpr int flag_bits = 10;
    static constexpr std::int64_t unit = std::int64_t{1} << flag_bits;
    static constexpr std::int64_t max_count = INT64_MAX / unit;

    constexpr explicit semaphore_state(std::int64_t count) noexcept
        : word(count * unit), usual(count * unit) {}

    /// Adds `delta` with one exchange if the word is as usual and has no flag set. `delta` is 1 or
    /// -1.
    bool try_usual_step(std::int64_t delta) noexcept {
        // A release is sure to write. Without this the line would come twice, to be read and then
        // to be written.
        if (delta > 0) platform::prefetch_for_write(&word);
        const std::int64_t full = usual.load(platform::order::relaxed);
        std::int64_t before = delta < 0 ? full : full - unit;
        // Seq_cst: as in counter::add(), with which it also pairs.
        return full >= unit && full % unit == 0 &&
               word.compare_exchange(before, before + (delta * unit), platform::order::seq_cst);
    }

    platform::atomic<std::int64_t> word;         // the count above the flags; anyone
    platform::atomic<std::int64_t> usual;        // a guess at `word` before a take; anyone
    list_ends<waiter> queue;                     // unless a policy has them; the lock's holder
    platform::atomic<std::int64_t> length;       // linked waiters; the lock's holder writes
    detail::admission_policy* policy = nullptr;  // a limiter's; fixed before it is shared
    std::array<char, 48> gap{};                  // a stream of arrivals stays off the word's line
    platform::atomic<waiter*> arrivals;  // newest first; anyone pushes, the lock's holder takes
};

}  // namespace tollgate::detail
