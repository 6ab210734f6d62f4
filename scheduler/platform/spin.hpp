#pragma once

#include <algorithm>
#include <chrono>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// Polls for a bounded time: `for (spin s(2us); s.again();) if (ready()) ...`. It is bounded by the
/// clock because the cost of a pause varies tenfold between processors.
class spin {
public:
    explicit spin(std::chrono::nanoseconds budget, int max_pauses = 1) noexcept
        : budget_(budget), max_pauses_(max_pauses) {}

    /// Pauses, twice as long as last time up to `max_pauses`. False once the time is spent.
    bool again() noexcept {
        for (int i = 0; i < pauses_; ++i) platform::pause();
        unclocked_ += pauses_;
        pauses_ = std::min(2 * pauses_, max_pauses_);
        if (unclocked_ < pauses_per_clock_read) return true;
        unclocked_ = 0;
        const auto now = platform::now();
        if (end_ == deadline::clock::time_point()) end_ = now + budget_;
        return now < end_;
    }

private:
    // Most spins end within a few pauses, and those never read the clock.
    static constexpr int pauses_per_clock_read = platform::sized(16, 1);

    std::chrono::nanoseconds budget_;
    deadline::clock::time_point end_;
    int max_pauses_;
    int pauses_ = 1;
    int unclocked_ = 0;
};

/// Keeps the CPU, and touches no memory, for about `length`.
inline void pause_for(std::chrono::nanoseconds length) noexcept {
    if (length <= length.zero()) return;
    // Reading the clock takes more from another thread on the same core than pausing does.
    const int pauses = length > std::chrono::microseconds(1) ? 16 : 1;
    for (const auto end = platform::now() + length; platform::now() < end;) {
        for (int i = 0; i < pauses; ++i) platform::pause();
    }
}

/// Waits for a thread that is a few instructions from done, unless it has been descheduled. It
/// ends in naps because a yield does not reach a thread of lower priority.
class backoff {
public:
    void wait() noexcept {
        ++round_;
        if (round_ <= pausing_rounds) {
            for (int i = 0; i < 1 << round_; ++i) platform::pause();
        } else if (round_ <= pausing_rounds + yielding_rounds) {
            platform::yield();
        } else {
            platform::nap(std::chrono::microseconds(50));
        }
    }

private:
    static constexpr int pausing_rounds = platform::sized(6, 0);  // a few microseconds in all
    static constexpr int yielding_rounds = 16;

    int round_ = 0;
};

}  // namespace tollgate::detail
