#include "limit/strategies/rate.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>

#include "platform/spin.hpp"

namespace tollgate::detail {
namespace {

/// Stands in for TAT while the pace changes, so that nobody charges one pace to the other's TAT.
constexpr rate_ticks pace_is_changing = std::numeric_limits<rate_ticks>::min();

/// Reads a TAT, and waits out any change of pace.
rate_ticks settled(const atomic<rate_ticks>& due) noexcept {
    for (backoff spinning;; spinning.wait()) {
        const rate_ticks seen = due.load(order::acquire);  // pairs with set_limit_at()
        if (seen != pace_is_changing) [[likely]] {
            return seen;
        }
    }
}

}  // namespace

cell_rate::cell_rate(double count, std::chrono::nanoseconds period,
                     std::optional<std::int64_t> burst)
    : rate_rule({.name = rate_name("rate", count, period),
                 .paces = true,
                 .learns = false,
                 .defers = true}),
      period_(period),
      chosen_burst_(burst) {
    adopt(count, pace::of(count, period, burst));
}

strategy::answer cell_rate::try_take(const claim& wanted, time_point now) noexcept {
    for (;;) {
        rate_ticks due = settled(due_);
        const pace rate = present_pace();
        const rate_ticks last = std::max(due, line_due_.load(order::relaxed));
        const rate_ticks earliest = last - rate.head_start(wanted.weight);
        if (ticks_of(now) < earliest) return answer::busy(time_at(earliest));

        const rate_ticks next = rate.charged(last, wanted.weight, ticks_of(now));
        if (due_.compare_exchange(due, next, order::relaxed)) {
            wanted.token = static_cast<std::uint64_t>(next);
            return answer::yes();
        }
    }
}

/// Once someone else has been admitted, giving it back could let two through at once.
void cell_rate::undo(const claim& taken) noexcept {
    auto ours = static_cast<rate_ticks>(taken.token);
    due_.compare_exchange(ours, ours - present_pace().cost(taken.weight), order::relaxed);
}

/// The TAT that a newcomer faces.
rate_ticks cell_rate::behind_line() const noexcept {
    return std::max(settled(due_), line_due_.load(order::relaxed));
}

strategy::answer cell_rate::foresee(const claim& wanted, time_point now) const noexcept {
    const rate_ticks last = behind_line();
    const rate_ticks earliest = last - present_pace().head_start(wanted.weight);
    return ticks_of(now) < earliest ? answer::busy(time_at(earliest)) : answer::yes();
}

std::optional<rate_quota> cell_rate::quota(std::string_view /*key*/,
                                           time_point now) const noexcept {
    const rate_ticks last = behind_line();
    return present_pace().quota(last, ticks_of(now));
}

bool cell_rate::try_start(const claim& held, time_point now) noexcept {
    const rate_ticks present = ticks_of(now);
    for (;;) {
        rate_ticks due = settled(start_due_);
        const pace rate = present_pace();
        if (present < due - rate.head_start(held.weight) - pace::start_tolerance.count()) {
            return false;
        }
        const rate_ticks next = std::max(due, present) + rate.cost(held.weight);
        if (start_due_.compare_exchange(due, next, order::relaxed)) return true;
    }
}

strategy::time_point cell_rate::take_turn(const claim& held, time_point now) noexcept {
    const pace rate = present_pace();
    const rate_ticks due =
        std::clamp(std::max(line_due_.load(order::relaxed), start_due_.load(order::relaxed)),
                   ticks_of(now), ticks_of(now + longest_span));
    line_due_.store(due + rate.cost(held.weight), order::relaxed);
    return time_at(due - rate.head_start(held.weight));
}

bool cell_rate::give_up_turn(const claim& held, time_point now) noexcept {
    const rate_ticks front = std::max(start_due_.load(order::relaxed), ticks_of(now));
    given_up_ += present_pace().cost(held.weight);
    return given_up_ >= (line_due_.load(order::relaxed) - front) / line_per_gap;
}

void cell_rate::clear_line() noexcept {
    // Not zero, or newcomers would be admitted before the line had formed again.
    line_due_.store(std::max<rate_ticks>(start_due_.load(order::relaxed), 0), order::relaxed);
    given_up_ = 0;
}

std::string cell_rate::name_at(std::int64_t limit) const {
    return rate_name("rate", static_cast<double>(limit), period_);
}

bool cell_rate::set_limit_at(std::int64_t limit, time_point now) {
    const auto count = static_cast<double>(limit);
    const pace before = present_pace();
    const pace after = pace::of(count, period_, chosen_burst_);
    if (after == before) {
        adopt(count, after);
        return false;
    }

    const rate_ticks due = due_.exchange(pace_is_changing, order::relaxed);
    const rate_ticks start_due = start_due_.exchange(pace_is_changing, order::relaxed);
    adopt(count, after);

    const auto rescaled = [&](rate_ticks old, pace::span forgiven) {
        // What is in hand stays the same, so a larger burst has yet to be earned.
        const double owed = before.spent(old, ticks_of(now), forgiven) +
                            static_cast<double>(after.burst - before.burst);
        const rate_ticks next = after.due_for(owed, ticks_of(now));
        // It must differ, to fail an exchange that was prepared at the old pace.
        return next != old ? next : next + 1;
    };
    // Starts that were early within the tolerance are no debt: a deep cut would make hours of it.
    // Release, both: pairs with settled().
    start_due_.store(rescaled(start_due, pace::start_tolerance), order::release);
    due_.store(rescaled(due, {}), order::release);
    return true;
}

void cell_rate::adopt(double count, const pace& next) noexcept {
    // Release: pairs with present_pace(). Whoever sees either figure finds that TAT has changed.
    unit_bits_.store(std::bit_cast<std::uint64_t>(next.unit.count()), order::release);
    burst_.store(next.burst, order::release);
    count_.store(static_cast<std::int64_t>(std::ceil(count)), order::relaxed);
}

}  // namespace tollgate::detail
