#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// How long a thief leaves a job to its owner.
///
/// A steal moves a dozen cache lines, and even a look takes some from the owner. That costs from
/// under a microsecond to several, depending on which cores the two threads have just now, so a
/// short loop or a small group is often fastest on one thread. Nobody knows a job's length
/// beforehand, so a thief goes by its last one: after a job that did not repay the steal, or that
/// its owner got to first, it waits longer and looks less often.
class steal_grace {
public:
    using time_point = deadline::clock::time_point;

    [[nodiscard]] std::chrono::nanoseconds length() const noexcept { return length_; }

    /// The owner took the job within the grace.
    void note_miss() noexcept {
        length_ = std::min(2 * length_, longest);
        has_missed_ = true;
    }
    [[nodiscard]] bool take_miss() noexcept { return std::exchange(has_missed_, false); }

    // A steal that followed a grace: its start, its end, and the end of the job.

    void begin_steal() noexcept { began_ = platform::now(); }

    /// The thief sees only a part of what a steal costs. The owner and the join pay the rest, and
    /// the whole is about `cost_factor` times as much.
    void end_steal(int cost_factor) noexcept {
        stolen_ = platform::now();
        cost_ = cost_factor * (stolen_ - began_);
        is_timing_ = true;
    }
    void end_job() noexcept {
        if (!std::exchange(is_timing_, false)) return;
        const time_point now = platform::now();
        length_ = now - stolen_ > cost_ ? shortest : longest / 2;
        judged_ = now;
    }

    /// The cost of a steal changes from moment to moment, so an old verdict lapses.
    void refresh(time_point now) noexcept {
        if (now - judged_ < verdict_lifetime) return;
        judged_ = now;
        length_ = shortest;
    }

private:
    static constexpr std::chrono::nanoseconds shortest{platform::sized(200, 0)};
    static constexpr std::chrono::nanoseconds longest{platform::sized(8000, 0)};
    static constexpr std::chrono::nanoseconds verdict_lifetime = std::chrono::milliseconds(1);

    std::chrono::nanoseconds length_ = shortest;
    bool has_missed_ = false;
    bool is_timing_ = false;
    time_point began_;
    time_point stolen_;
    std::chrono::nanoseconds cost_{};
    time_point judged_;
};

}  // namespace tollgate::detail
