#pragma once

#include <bit>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "limit/strategies/pace.hpp"
#include "platform/atomic.hpp"

namespace tollgate::detail {

/// rate: the generic cell rate algorithm of pace.hpp, on one atomic word.
class TOLLGATE_API cell_rate final : public rate_rule {
public:
    /// Throws std::invalid_argument for a value out of range.
    cell_rate(double count, std::chrono::nanoseconds period, std::optional<std::int64_t> burst);

    answer try_take(const claim& wanted, time_point now) noexcept override;
    void undo(const claim& taken) noexcept override;

    [[nodiscard]] answer foresee(const claim& wanted, time_point now) const noexcept override;
    [[nodiscard]] std::optional<rate_quota> quota(std::string_view key,
                                                  time_point now) const noexcept override;

    [[nodiscard]] std::int64_t limit() const noexcept override {
        return count_.load(order::relaxed);
    }
    [[nodiscard]] std::string name_at(std::int64_t limit) const override;

    [[nodiscard]] bool try_start(const claim& held, time_point now) noexcept override;
    [[nodiscard]] time_point take_turn(const claim& held, time_point now) noexcept override;
    [[nodiscard]] bool give_up_turn(const claim& held, time_point now) noexcept override;
    void clear_line() noexcept override;
    bool set_limit_at(std::int64_t limit, time_point now) override;

    [[nodiscard]] pace present_pace() const noexcept override {
        // Acquire: pairs with adopt().
        return {pace::span(std::bit_cast<double>(unit_bits_.load(order::acquire))),
                burst_.load(order::acquire), chosen_burst_.has_value()};
    }

private:
    /// Forming a line again wakes all of it, so one part in this many may be gaps. That keeps the
    /// cost of cancelling its members one by one linear.
    static constexpr rate_ticks line_per_gap = 16;

    [[nodiscard]] rate_ticks behind_line() const noexcept;
    void adopt(double count, const pace& next) noexcept;

    const std::chrono::nanoseconds period_;
    const std::optional<std::int64_t> chosen_burst_;
    atomic<std::uint64_t> unit_bits_;
    atomic<std::int64_t> burst_;
    atomic<std::int64_t> count_;
    atomic<rate_ticks> line_due_;  // what `start_due_` will be once the line has started
    rate_ticks given_up_ = 0;      // the gaps in the line

    // Producers write the first for every task, and workers the second.
    [[maybe_unused]] line_gap gap_;
    atomic<rate_ticks> due_;  // TAT
    [[maybe_unused]] line_gap middle_gap_;
    atomic<rate_ticks> start_due_;  // the same for starts
    [[maybe_unused]] line_gap end_gap_;
};

}  // namespace tollgate::detail
