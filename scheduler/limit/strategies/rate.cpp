#include "limit/strategies/rate.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <string>

#include "limit/spec.hpp"
#include "limit/strategies/bounds.hpp"
#include "platform/spin.hpp"

namespace tollgate::detail {
namespace {

using rate_ticks = strategy::time_point::rep;
using exact_span = decltype(cell_rate::pace::unit);

/// Above this T is rounded up to whole ticks. That costs under 0.1%, and makes bursts exact.
constexpr exact_span coarse_unit = std::chrono::microseconds(1);

/// A terabyte a second, in bytes.
constexpr exact_span shortest_unit{1e-3};

/// Stands in for TAT while the pace changes, so that nobody charges one pace to the other's TAT.
constexpr rate_ticks pace_is_changing = std::numeric_limits<rate_ticks>::min();

std::string rate_name(double count, std::chrono::nanoseconds period) {
    std::array<char, 32> digits{};  // the longest double takes 24
    char* end = std::to_chars(digits.begin(), digits.end(), count, std::chars_format::general).ptr;
    std::string name("rate:");
    name.append(digits.data(), end).append("/");
    for (const auto& [unit, length] : time_units) {
        if (period.count() % length.count() != 0) continue;
        if (period != length) name += std::to_string(period / length);
        return name.append(unit);
    }
    return name;
}

rate_ticks time_to_earn(double weight, exact_span unit) noexcept {
    const exact_span time = std::min<exact_span>(weight * unit, longest_span);
    return static_cast<rate_ticks>(std::ceil(time.count()));
}

/// How long before TAT the rest of the burst lets `weight` go.
rate_ticks head_start(std::int64_t weight, std::int64_t burst, exact_span unit) noexcept {
    const auto spare = static_cast<double>(std::max<std::int64_t>(burst - weight, 0));
    return static_cast<rate_ticks>(spare * unit.count());
}

}  // namespace

cell_rate::cell_rate(double count, std::chrono::nanoseconds period,
                     std::optional<std::int64_t> burst)
    : strategy({.name = rate_name(count, period), .paces = true, .learns = false, .defers = true}),
      period_(checked_span("a period in nanoseconds", period)),
      chosen_burst_(burst) {
    if (burst) checked_limit(*burst, "a burst");
    adopt(count, pace_for(count));
}

strategy::answer cell_rate::try_take(const claim& wanted, time_point now) noexcept {
    const rate_ticks present = now.time_since_epoch().count();
    rate_ticks due = due_.load(order::acquire);  // pairs with set_limit_at(), as do the two below
    for (backoff spinning;;) {
        if (due == pace_is_changing) [[unlikely]] {
            spinning.wait();
            due = due_.load(order::acquire);
            continue;
        }
        const auto [unit, burst] = present_pace();
        const rate_ticks behind_line = std::max(due, line_due_.load(order::relaxed));
        const rate_ticks earliest = behind_line - head_start(wanted.weight, burst, unit);
        if (present < earliest) return answer::busy(time_point(time_point::duration(earliest)));

        const rate_ticks start =
            present - behind_line <= catch_up().count() ? behind_line : present;
        const rate_ticks next = start + time_to_earn(static_cast<double>(wanted.weight), unit);
        if (due_.compare_exchange(due, next, order::acquire)) {
            wanted.token = static_cast<std::uint64_t>(next);
            return answer::yes();
        }
    }
}

bool cell_rate::try_start(std::int64_t weight, time_point now) noexcept {
    const rate_ticks present = now.time_since_epoch().count();
    rate_ticks due = start_due_.load(order::acquire);  // as in try_take()
    for (backoff spinning;;) {
        if (due == pace_is_changing) [[unlikely]] {
            spinning.wait();
            due = start_due_.load(order::acquire);
            continue;
        }
        const auto [unit, burst] = present_pace();
        if (present < due - head_start(weight, burst, unit) - start_tolerance.count()) return false;
        const rate_ticks cost = time_to_earn(static_cast<double>(weight), unit);
        if (start_due_.compare_exchange(due, std::max(due, present) + cost, order::acquire)) {
            return true;
        }
    }
}

strategy::time_point cell_rate::take_turn(std::int64_t weight, time_point now) noexcept {
    const rate_ticks present = now.time_since_epoch().count();
    const auto [unit, burst] = present_pace();
    const rate_ticks due =
        std::clamp(std::max(line_due_.load(order::relaxed), start_due_.load(order::relaxed)),
                   present, present + longest_span.count());
    line_due_.store(due + time_to_earn(static_cast<double>(weight), unit), order::relaxed);
    return time_point(time_point::duration(due - head_start(weight, burst, unit)));
}

bool cell_rate::give_up_turn(std::int64_t weight, time_point now) noexcept {
    const rate_ticks front =
        std::max(start_due_.load(order::relaxed), now.time_since_epoch().count());
    given_up_ += time_to_earn(static_cast<double>(weight), present_pace().unit);
    return given_up_ >= (line_due_.load(order::relaxed) - front) / line_per_gap;
}

void cell_rate::clear_line() noexcept {
    // Not zero, or newcomers would be admitted before the line had formed again.
    line_due_.store(std::max<rate_ticks>(start_due_.load(order::relaxed), 0), order::relaxed);
    given_up_ = 0;
}

std::string cell_rate::name_at(std::int64_t limit) const {
    return rate_name(static_cast<double>(limit), period_);
}

/// Once someone else has been admitted, giving it back could let two through at once.
void cell_rate::undo(const claim& taken) noexcept {
    auto ours = static_cast<rate_ticks>(taken.token);
    const rate_ticks cost = time_to_earn(static_cast<double>(taken.weight), present_pace().unit);
    due_.compare_exchange(ours, ours - cost, order::relaxed);
}

/// Without a chosen burst, a request may run up any debt that the clock can hold.
std::int64_t cell_rate::heaviest() const noexcept {
    if (chosen_burst_) return *chosen_burst_;
    return static_cast<std::int64_t>(std::min(longest_span / present_pace().unit,
                                              static_cast<double>(semaphore_state::max_count)));
}

bool cell_rate::set_limit_at(std::int64_t limit, time_point now) {
    const auto count = static_cast<double>(limit);
    const pace before = present_pace();
    const pace after = pace_for(count);
    if (after.unit == before.unit && after.burst == before.burst) {
        adopt(count, after);
        return false;
    }

    const rate_ticks present = now.time_since_epoch().count();
    const rate_ticks due = due_.exchange(pace_is_changing, order::relaxed);
    const rate_ticks start_due = start_due_.exchange(pace_is_changing, order::relaxed);
    adopt(count, after);

    const auto rescaled = [&](rate_ticks old, exact_span forgiven) {
        double spent = exact_span(std::max<rate_ticks>(old - present, 0)) / before.unit;
        spent -= std::clamp(spent - static_cast<double>(before.burst), 0.0, forgiven / before.unit);
        // What is in hand stays the same, so a larger burst has yet to be earned.
        const double owed = spent + static_cast<double>(after.burst - before.burst);
        const rate_ticks next =
            owed > 0 ? present + time_to_earn(owed, after.unit) : present - catch_up().count() - 1;
        // It must differ, to fail an exchange that was prepared at the old pace.
        return next != old ? next : next + 1;
    };
    // Starts that were early within the tolerance are no debt: a deep cut would make hours of it.
    start_due_.store(rescaled(start_due, start_tolerance), order::release);  // see try_start()
    due_.store(rescaled(due, {}), order::release);  // pairs with try_take()
    return true;
}

cell_rate::pace cell_rate::pace_for(double count) const {
    const exact_span exact = exact_span(period_) / count;
    const exact_span unit = exact < coarse_unit ? exact : exact_span(std::ceil(exact.count()));
    const double burst = chosen_burst_ ? static_cast<double>(*chosen_burst_)
                                       : std::max(1.0, std::floor(usual_lateness / exact));
    const bool is_in_range = count <= static_cast<double>(semaphore_state::max_count) &&  // no NaN
                             unit >= shortest_unit && burst * unit <= longest_span;
    if (!is_in_range) {
        throw std::invalid_argument(
            "tollgate: a rate must be above 0 and at most 1e12 a second, and earn its burst "
            "within 30 years, not " +
            rate_name(count, period_));
    }
    return {unit, chosen_burst_.value_or(static_cast<std::int64_t>(burst))};
}

void cell_rate::adopt(double count, const pace& next) noexcept {
    // Release: pairs with present_pace(). Whoever sees either figure finds that TAT has changed.
    unit_bits_.store(std::bit_cast<std::uint64_t>(next.unit.count()), order::release);
    burst_.store(next.burst, order::release);
    count_.store(static_cast<std::int64_t>(std::ceil(count)), order::relaxed);
}

}  // namespace tollgate::detail
