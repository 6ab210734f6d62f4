#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <tollgate/deadline.hpp>

#include "platform/atomic.hpp"
#include "sync/spin_lock.hpp"
#include "sync/timer.hpp"

namespace tollgate::detail {

/// A pool's timers, in a binary heap. They have no thread: whoever sleeps on the pool's behalf
/// calls fire_due().
class timer_heap {
public:
    /// Sets or replaces its time, which may be never. It does not wait for expire(), and may be
    /// called from there. True if it is now the earliest, so that the sleeper must be woken. Throws
    /// std::bad_alloc.
    [[nodiscard]] bool arm(timer& added, deadline when);

    /// If it is expiring on another thread, waits for that to end.
    void disarm(timer& removed) noexcept;

    [[nodiscard]] deadline next_due() const noexcept;

    /// Returns when the next one is due.
    deadline fire_due() noexcept;

private:
    struct entry {
        deadline when;
        timer* target;
    };

    void remove(std::size_t place) noexcept;
    void sift(std::size_t place, entry moving) noexcept;

    spin_lock lock_;
    std::vector<entry> heap_;
    atomic<deadline::clock::rep> earliest_{deadline().when().time_since_epoch().count()};
};

}  // namespace tollgate::detail
