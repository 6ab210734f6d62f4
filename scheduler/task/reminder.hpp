#pragma once

#include <new>

#include "pool/pool.hpp"
#include "sync/counter.hpp"

namespace tollgate::detail {

/// Keeps time for a semaphore's queue, when that falls to a waiter that has no thread.
class reminder final : private timer {
public:
    /// As waiter::remind_at(), and always for the same pool and queue.
    [[nodiscard]] bool set(pool& home, semaphore_state& queue, deadline when) noexcept {
        if (queue_ == nullptr) queue_ = &queue;  // only once, since expire() may be reading it
        try {
            home.arm(*this, when);
            return true;
        } catch (const std::bad_alloc&) {
            return false;
        }
    }

    /// Once its waiters have left the queue. Must come before destruction.
    void silence(pool& home) noexcept {
        if (queue_ != nullptr) home.timers().disarm(*this);
    }

private:
    void expire() noexcept override { counter(*queue_).notify(); }

    semaphore_state* queue_ = nullptr;
};

}  // namespace tollgate::detail
