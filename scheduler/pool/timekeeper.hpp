#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "platform/atomic.hpp"
#include "pool/timers.hpp"

namespace tollgate::detail {

/// A thread's share of the monitor's duties, in a pool that has none: it fires the timers, and goes
/// by the clock to tell when other work has waited long. In any other pool it does nothing.
class timekeeper {
public:
    /// `timers` is null if a monitor fires them.
    explicit timekeeper(timer_heap* timers) noexcept : timers_(timers) {}

    /// As in timer_heap, or never.
    [[nodiscard]] deadline next_due() const noexcept {
        return timers_ != nullptr ? timers_->next_due() : deadline();
    }
    deadline fire_due() noexcept { return timers_ != nullptr ? timers_->fire_due() : deadline(); }

    /// How many jobs may start between calls of step(), up to `most`.
    [[nodiscard]] std::uint32_t jobs_per_step(std::uint32_t most) const noexcept {
        return timers_ != nullptr ? 1 : most;
    }

    /// True if it is time to look at the timers and the other queues. It fires no timer, since a
    /// stop callback must not run on top of a task.
    [[nodiscard]] bool step() noexcept {
        if (timers_ == nullptr || --steps_to_clock_ != 0) return false;
        const deadline::clock::time_point now = platform::now();
        const bool is_due = now - last_due_ >= time_slice || now >= timers_->next_due().when();
        steps_per_clock_ = is_due ? 1 : std::min(2 * steps_per_clock_, most_steps_per_clock);
        steps_to_clock_ = steps_per_clock_;
        if (is_due) last_due_ = now;
        return is_due;
    }

private:
    /// As long as a monitor would let jobs wait.
    static constexpr std::chrono::milliseconds time_slice{1};

    /// It reads the clock at every step while steps are slow, and this seldom while they are fast.
    static constexpr std::uint32_t most_steps_per_clock = 32;

    timer_heap* const timers_;
    std::uint32_t steps_to_clock_ = 1;
    std::uint32_t steps_per_clock_ = 1;
    deadline::clock::time_point last_due_;
};

}  // namespace tollgate::detail
