#pragma once

#include <algorithm>
#include <chrono>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// Yields the CPU for a pool's threads, for as long as that is cheap.
///
/// A yield is the quickest way to let another of the pool's threads take a short step. But if the
/// CPU goes to another program, or to a long task, it is gone for a whole time slice, while a
/// thread that had slept would be woken on time. Beside two busy processes that made a fan-out
/// twenty times as slow. So once several yields have been long, there are none for a while.
class yielder {
public:
    [[nodiscard]] bool is_cheap() const noexcept {
        return !is_timed || ticks(platform::now()) >= resumes_at_.load(order::relaxed);
    }

    /// False if it only paused.
    bool yield() noexcept {
        if (!is_timed) {
            platform::yield();
            return true;
        }
        const time_point began = platform::now();
        if (ticks(began) < resumes_at_.load(order::relaxed)) {
            platform::pause();
            return false;
        }
        platform::yield();
        note(began, platform::now());
        return true;
    }

private:
    using time_point = deadline::clock::time_point;

    /// The model checker's clock makes every yield a long one.
    static constexpr bool is_timed = platform::sized(true, false);

    /// Less than any time slice, and far more than a switch there and back.
    static constexpr std::chrono::nanoseconds long_yield = std::chrono::microseconds(700);

    /// One long yield can be chance, so it takes a second within this many to stop the yielding.
    static constexpr int yields_in_doubt = 16;

    /// The pause is this many times the last yield, so trying again costs a few percent.
    static constexpr int rest_per_long_yield = 16;
    static constexpr std::chrono::nanoseconds longest_rest = std::chrono::milliseconds(100);

    static time_point::rep ticks(time_point when) noexcept {
        return when.time_since_epoch().count();
    }

    /// Threads may overwrite each other's notes, which only moves the verdict by a yield.
    void note(time_point began, time_point ended) noexcept {
        const int doubt = doubt_.load(order::relaxed);
        if (ended - began < long_yield) {
            if (doubt > 0) doubt_.store(doubt - 1, order::relaxed);
            return;
        }
        doubt_.store(yields_in_doubt, order::relaxed);
        if (doubt == 0) return;
        const auto rest = std::min(rest_per_long_yield * (ended - began), longest_rest);
        resumes_at_.store(ticks(ended + rest), order::relaxed);
    }

    atomic<time_point::rep> resumes_at_;
    atomic<int> doubt_;
};

}  // namespace tollgate::detail
