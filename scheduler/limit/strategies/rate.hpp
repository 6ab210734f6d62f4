#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include <tollgate/strategy.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// rate: the generic cell rate algorithm, on one atomic word.
///
/// With T the time that one unit of weight costs, a weight of n is admitted when
/// now >= TAT - max(0, burst - n) T, and then TAT = t + n T. Here t is TAT, or now if TAT is more
/// than catch_up() in the past.
///
/// Admitted work may wait for a thread, and would then start all at once. So starts are held to
/// the same rule, on a TAT of their own. Work that starts when it is admitted always passes it.
/// Work that is too early stands in a line, and admissions go behind that line, or it would never
/// get shorter.
class TOLLGATE_API cell_rate final : public strategy {
public:
    /// What the count comes to.
    struct pace {
        std::chrono::duration<double, std::nano> unit;  ///< T.
        std::int64_t burst;
    };

    /// Throws std::invalid_argument for a value out of range.
    cell_rate(double count, std::chrono::nanoseconds period, std::optional<std::int64_t> burst);

    answer try_take(const claim& wanted, time_point now) noexcept override;
    void undo(const claim& taken) noexcept override;
    void release(const claim& /*held*/, const sample& /*use*/) noexcept override {}

    [[nodiscard]] std::int64_t limit() const noexcept override {
        return count_.load(order::relaxed);
    }
    [[nodiscard]] std::int64_t heaviest() const noexcept override;

    [[nodiscard]] std::string name_at(std::int64_t limit) const override;

    /// Counts the start of admitted work, unless it is too early.
    [[nodiscard]] bool try_start(std::int64_t weight, time_point now) noexcept;

    // The line. Calls of these three must not overlap.

    /// When to try again to start. A turn reserves no start, since its taker may be late again.
    [[nodiscard]] time_point take_turn(std::int64_t weight, time_point now) noexcept;

    /// True if the line now has so many gaps that it should form again.
    [[nodiscard]] bool give_up_turn(std::int64_t weight, time_point now) noexcept;

    /// Whoever has a turn must be told to take another.
    void clear_line() noexcept;

    /// Takes the place of set_limit(), which is not handed the time. What has been earned or is
    /// owed at `now` stays so, and the new rate counts from then. Calls must not overlap. True if
    /// the pace has changed, so that the line must form again.
    bool set_limit_at(std::int64_t limit, time_point now);

    [[nodiscard]] pace present_pace() const noexcept {
        // Acquire: pairs with adopt().
        return {decltype(pace::unit)(std::bit_cast<double>(unit_bits_.load(order::acquire))),
                burst_.load(order::acquire)};
    }

    /// An admission that is no later than this counts as on time, or every late wake-up would be
    /// lost from the rate. A burst that was chosen is a server's quota, and allows for none.
    [[nodiscard]] std::chrono::nanoseconds catch_up() const noexcept {
        return chosen_burst_ ? std::chrono::nanoseconds(0) : usual_lateness;
    }

private:
    /// A sleeping thread seldom wakes later. The default burst is this much of the rate, too.
    static constexpr std::chrono::nanoseconds usual_lateness = std::chrono::milliseconds(1);

    /// A start may be this early, about a time slice. With less, the usual differences in how soon
    /// a task finds a thread would hold work back, and be lost from the rate.
    static constexpr std::chrono::nanoseconds start_tolerance = std::chrono::milliseconds(5);

    /// Forming a line again wakes all of it, so one part in this many may be gaps. That keeps the
    /// cost of cancelling its members one by one linear.
    static constexpr time_point::rep line_per_gap = 16;

    [[nodiscard]] pace pace_for(double count) const;
    void adopt(double count, const pace& next) noexcept;

    const std::chrono::nanoseconds period_;
    const std::optional<std::int64_t> chosen_burst_;
    atomic<std::uint64_t> unit_bits_;
    atomic<std::int64_t> burst_;
    atomic<std::int64_t> count_;
    atomic<time_point::rep> line_due_;  // what `start_due_` will be once the line has started
    time_point::rep given_up_ = 0;      // the gaps in the line

    // Producers write the first for every task, and workers the second.
    [[maybe_unused]] line_gap gap_;
    atomic<time_point::rep> due_;  // TAT, the theoretical arrival time
    [[maybe_unused]] line_gap middle_gap_;
    atomic<time_point::rep> start_due_;  // the same for starts
    [[maybe_unused]] line_gap end_gap_;
};

}  // namespace tollgate::detail
