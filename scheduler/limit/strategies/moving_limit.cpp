#include "limit/strategies/moving_limit.hpp"

#include <algorithm>
#include <utility>

#include "limit/strategies/bounds.hpp"

namespace tollgate::detail {
namespace {

double at_least_one(std::int64_t value) noexcept {
    return static_cast<double>(std::max<std::int64_t>(value, 1));
}

}  // namespace

moving_limit::moving_limit(traits about, const adaptive_options& range, std::int64_t usual_initial)
    : strategy(std::move(about)),
      min_(in_range("a minimum", range.min, 1, checked_limit(range.max, "a maximum"))),
      max_(range.max),
      limit_(in_range("an initial limit",
                      range.initial.value_or(std::clamp(usual_initial, range.min, range.max)),
                      range.min, range.max)),
      exact_limit_(static_cast<double>(limit_.load(order::relaxed))) {}

std::int64_t moving_limit::limit() const noexcept {
    // The rule may have been running while set_limit() lowered the maximum.
    return std::min(limit_.load(order::relaxed), heaviest());
}

void moving_limit::set_limit(std::int64_t limit) {
    max_.store(limit, order::relaxed);
    limit_.store(limit, order::relaxed);
    restart_at_.store(limit, order::relaxed);
}

strategy::answer moving_limit::try_take(const claim& wanted, time_point /*now*/) noexcept {
    std::int64_t held = in_flight_.load(order::relaxed);
    do {
        // One that is heavier than the present limit runs alone.
        if (held > 0 && held + wanted.weight > limit()) return answer::busy();
        // Acquire: pairs with undo().
    } while (!in_flight_.compare_exchange(held, held + wanted.weight, order::acquire));
    wanted.token = static_cast<std::uint64_t>(held + wanted.weight);
    return answer::yes();
}

void moving_limit::undo(const claim& taken) noexcept {
    in_flight_.fetch_sub(taken.weight, order::release);  // pairs with try_take()
}

void moving_limit::release(const claim& held, const sample& use) noexcept {
    // First, so that a cut is in force before the permit is free.
    if (use.result != outcome::ignored) {
        learn({.admitted = use.admitted,
               .released = use.released,
               .round_trip = at_least_one(use.held().count()),
               .in_flight = at_least_one(static_cast<std::int64_t>(held.token)),
               .still_in_flight = at_least_one(in_flight_.load(order::relaxed)),
               .weight = at_least_one(held.weight),
               .is_drop = use.result == outcome::overloaded});
    }
    undo(held);
}

void moving_limit::learn(observation seen) noexcept {
    if (is_adjusting_.exchange(true, order::acquire)) {  // pairs with the store below
        if (seen.is_drop) has_missed_drop_.store(true, order::relaxed);
        return;
    }
    if (has_missed_drop_.load(order::relaxed)) {
        seen.is_drop |= has_missed_drop_.exchange(false, order::relaxed);
    }
    if (restart_at_.load(order::relaxed) != 0) {
        exact_limit_ = static_cast<double>(restart_at_.exchange(0, order::relaxed));
    }
    const auto most = static_cast<double>(heaviest());
    exact_limit_ = std::min(std::max(adjust(exact_limit_, seen), static_cast<double>(min_)), most);
    // It seldom moves, and every admission reads it.
    const auto whole = static_cast<std::int64_t>(exact_limit_);
    if (limit_.load(order::relaxed) != whole) limit_.store(whole, order::relaxed);
    is_adjusting_.store(false, order::release);  // pairs with the exchange above
}

}  // namespace tollgate::detail
