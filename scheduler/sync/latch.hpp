#pragma once

#include <cstdint>

#include <tollgate/detail/latch.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

class pool;
class scope;
class timer;

/// The work that a waiting thread may run.
struct interest {
    /// A job or a scope.
    const void* target = nullptr;

    /// A limit whose jobs hold the permits that it needs. It runs those only when no other thread
    /// can be had.
    const void* limit_tag = nullptr;

    /// If set, it needs those permits only while this has a backlog.
    const scope* on_behalf_of = nullptr;

    /// None of the target's jobs lies below this position in the waiter's own deque.
    std::uint32_t floor = 0;

    /// The pool that runs the target, if that is not the waiter's own.
    const pool* elsewhere = nullptr;
};

/// What a waiting thread needs from the pool that it belongs to, if any.
class host {
public:
    /// Waits for `event` without holding up the pool. `needs` is the work that would end the wait,
    /// and `resource` identifies what it queues for, if others can queue for that too.
    virtual bool wait(latch& event, deadline until, const interest* needs,
                      const void* resource) noexcept = 0;

    /// The running task has been given permits, so a limit bounds how many like it can block.
    virtual void note_permit() noexcept = 0;

    /// Whether wait() would run that work on the waiting thread.
    [[nodiscard]] virtual bool works_while_waiting() const noexcept = 0;

    /// From any thread, as timer_heap::arm() and disarm(). False if memory ran out.
    [[nodiscard]] virtual bool arm(timer& added, deadline when) noexcept = 0;
    virtual void disarm(timer& removed) noexcept = 0;

    /// The calling thread's, or null.
    [[nodiscard]] static host* current() noexcept { return current_; }

protected:
    host() = default;
    ~host() = default;

    static inline constinit thread_local host* current_ = nullptr;
};

inline bool latch::is_set() const noexcept {
    return state_.load(order::acquire) >= opened;  // pairs with set()
}

inline void latch::set() noexcept {
    const auto* word = &state_;
    // Release: pairs with is_set().
    if (state_.exchange(opened, order::release) == awaited) platform::futex_wake(word);
}

inline bool latch::wait(deadline until, const interest* needs, const void* resource) noexcept {
    if (is_set()) return true;
    if (host* own = host::current()) return own->wait(*this, until, needs, resource);
    while (!is_set()) {
        if (has_passed(until)) return false;
        doze(until);
    }
    return true;
}

inline void latch::doze(deadline until) noexcept {
    std::uint32_t seen = shut;
    if (state_.compare_exchange(seen, awaited, order::relaxed) || seen == awaited) {
        platform::futex_wait(state_, awaited, until);
    }
}

inline void latch::nudge() noexcept {
    // Release: pairs with take_nudge().
    if (state_.exchange(nudged, order::release) == awaited) platform::futex_wake(&state_);
}

inline bool latch::take_nudge() noexcept {
    std::uint32_t seen = nudged;
    // Acquire: pairs with nudge() and set().
    return state_.load(order::acquire) == nudged &&
           state_.compare_exchange(seen, shut, order::acquire);
}

}  // namespace tollgate::detail
