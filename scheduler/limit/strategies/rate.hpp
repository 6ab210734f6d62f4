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

    /// Counts the start of admitted work, or else says when to ask again.
    [[nodiscard]] std::optional<time_point> try_start(std::int64_t weight, time_point now) noexcept;

    /// Takes the place of set_limit(), which is not handed the time. What has been earned or is
    /// owed at `now` stays so, and the new rate counts from then. Calls must not overlap.
    void set_limit_at(std::int64_t limit, time_point now);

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

    [[nodiscard]] time_point::rep take_turn(time_point::rep earliest,
                                            time_point::rep cost) noexcept;
    [[nodiscard]] pace pace_for(double count) const;
    void adopt(double count, const pace& next) noexcept;

    const std::chrono::nanoseconds period_;
    const std::optional<std::int64_t> chosen_burst_;
    atomic<std::uint64_t> unit_bits_;
    atomic<std::int64_t> burst_;
    atomic<std::int64_t> count_;
    atomic<time_point::rep> due_;        // TAT, the theoretical arrival time
    atomic<time_point::rep> start_due_;  // the same for starts
    atomic<time_point::rep> next_turn_;  // to ask again, for a start that is too early
};

}  // namespace tollgate::detail
