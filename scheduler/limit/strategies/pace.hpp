#pragma once

// What the two built-in rates have in common: the arithmetic of the generic cell rate algorithm,
// and what a chain asks of a rate beyond what it asks of any strategy.
//
// With T the time that one unit of weight costs, a weight of n is admitted when
// now >= TAT - max(0, burst - n) T, and then TAT = t + n T. TAT is the theoretical arrival time,
// at which the whole burst will have been earned back. Here t is TAT, or now if TAT is more than
// `catch_up` in the past.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <tollgate/strategy.hpp>

#include "limit/strategies/bounds.hpp"

namespace tollgate::detail {

/// A reading of the clock, or a length of time, as a number that fits in an atomic.
using rate_ticks = strategy::time_point::rep;

[[nodiscard]] constexpr rate_ticks ticks_of(strategy::time_point when) noexcept {
    return when.time_since_epoch().count();
}
[[nodiscard]] constexpr strategy::time_point time_at(rate_ticks ticks) noexcept {
    return strategy::time_point(strategy::time_point::duration(ticks));
}

/// What a count, a period and a burst come to.
struct TOLLGATE_API pace {
    using span = std::chrono::duration<double, std::nano>;

    /// A sleeping thread seldom wakes later. The default burst is this much of the rate, too.
    static constexpr std::chrono::nanoseconds usual_lateness = std::chrono::milliseconds(1);

    /// A start may be this early, about a time slice. With less, the usual differences in how soon
    /// a task finds a thread would hold work back, and be lost from the rate.
    static constexpr std::chrono::nanoseconds start_tolerance = std::chrono::milliseconds(5);

    /// Throws std::invalid_argument for a value out of range.
    [[nodiscard]] static pace of(double count, std::chrono::nanoseconds period,
                                 std::optional<std::int64_t> burst);

    [[nodiscard]] rate_ticks time_to_earn(double weight) const noexcept {
        return static_cast<rate_ticks>(
            std::ceil(std::min<span>(weight * unit, longest_span).count()));
    }
    [[nodiscard]] rate_ticks cost(std::int64_t weight) const noexcept {
        return time_to_earn(static_cast<double>(weight));
    }

    /// How long before TAT the rest of the burst lets `weight` go.
    [[nodiscard]] rate_ticks head_start(std::int64_t weight) const noexcept {
        const auto spare = static_cast<double>(std::max<std::int64_t>(burst - weight, 0));
        return static_cast<rate_ticks>(spare * unit.count());
    }

    /// An admission that is no later than this counts as on time, or every late wake-up would be
    /// lost from the rate. A burst that was chosen is a server's quota, and allows for none.
    [[nodiscard]] std::chrono::nanoseconds catch_up() const noexcept {
        return is_burst_chosen ? std::chrono::nanoseconds(0) : usual_lateness;
    }

    /// TAT once `weight` has been admitted.
    [[nodiscard]] rate_ticks charged(rate_ticks due, std::int64_t weight,
                                     rate_ticks now) const noexcept {
        return (now - due <= catch_up().count() ? due : now) + cost(weight);
    }

    /// How much of the burst has yet to be earned back. Above the burst, the rest is a debt. Up to
    /// `forgiven` of that is left out.
    [[nodiscard]] double spent(rate_ticks due, rate_ticks now, span forgiven = {}) const noexcept;

    /// The TAT at which that much is spent.
    [[nodiscard]] rate_ticks due_for(double spent, rate_ticks now) const noexcept {
        return spent > 0 ? now + time_to_earn(spent) : now - catch_up().count() - 1;
    }

    [[nodiscard]] rate_quota quota(rate_ticks due, rate_ticks now) const noexcept;

    /// Without a chosen burst, a request may run up any debt that the clock can hold.
    [[nodiscard]] std::int64_t heaviest() const noexcept;

    friend bool operator==(const pace&, const pace&) = default;

    span unit;  ///< T.
    std::int64_t burst;
    bool is_burst_chosen;
};

/// Such as "rate:100/s", if `kind` is "rate".
[[nodiscard]] std::string rate_name(std::string_view kind, double count,
                                    std::chrono::nanoseconds period);

/// Keeps in `tightest` whichever has less left, or else takes longer to fill.
inline void keep_tightest(std::optional<rate_quota>& tightest,
                          const std::optional<rate_quota>& other) noexcept {
    if (!other) return;
    if (!tightest || other->remaining < tightest->remaining ||
        (other->remaining == tightest->remaining && other->full_after > tightest->full_after)) {
        tightest = other;
    }
}

/// A built-in rate.
///
/// Admitted work may wait for a thread, and would then start all at once. So starts are held to
/// the same rule, on a TAT of their own. Work that starts when it is admitted always passes it.
/// Work that is too early stands in a line, and admissions go behind that line, or it would never
/// get shorter.
class TOLLGATE_API rate_rule : public strategy {
public:
    void release(const claim& /*held*/, const sample& /*use*/) noexcept final {}

    /// Counts the start of admitted work, unless it is too early.
    [[nodiscard]] virtual bool try_start(const claim& held, time_point now) noexcept = 0;

    // The line. Calls of these three must not overlap.

    /// When to try again to start. A turn reserves no start, since its taker may be late again.
    [[nodiscard]] virtual time_point take_turn(const claim& held, time_point now) noexcept = 0;

    /// True if the line now has so many gaps that it should form again.
    [[nodiscard]] virtual bool give_up_turn(const claim& held, time_point now) noexcept = 0;

    /// Whoever has a turn must be told to take another.
    virtual void clear_line() noexcept = 0;

    /// Takes the place of set_limit(), which is not handed the time. What has been earned or is
    /// owed at `now` stays so, and the new rate counts from then. Calls must not overlap. True if
    /// the pace has changed, so that the line must form again.
    virtual bool set_limit_at(std::int64_t limit, time_point now) = 0;

    /// For a key with no limit of its own.
    [[nodiscard]] virtual pace present_pace() const noexcept = 0;

    [[nodiscard]] std::int64_t heaviest() const noexcept final { return present_pace().heaviest(); }

protected:
    using strategy::strategy;
};

}  // namespace tollgate::detail
