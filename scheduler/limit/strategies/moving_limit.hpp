#pragma once

#include <cstdint>

#include <tollgate/strategy.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// A sample that was not ignored. Each of its numbers is at least 1.
struct observation {
    strategy::time_point admitted;
    strategy::time_point released;
    double round_trip;       ///< In nanoseconds.
    double in_flight;        ///< The weight held just after its admission.
    double still_in_flight;  ///< And just before its release.
    double weight;
    bool is_drop;
};

/// What the adaptive strategies share: a budget whose limit a rule moves after each sample. The
/// rule is ordinary single-threaded code, yet nobody ever waits for it: a success that arrives
/// while another thread is in the rule is skipped, and an overload is left for the next to enter.
class moving_limit : public strategy {
public:
    /// Where the published rules start.
    static constexpr std::int64_t published_initial = 20;

    answer try_take(const claim& wanted, time_point now) noexcept final;
    void undo(const claim& taken) noexcept final;
    void release(const claim& held, const sample& use) noexcept final;

    [[nodiscard]] std::int64_t limit() const noexcept final;

    /// Moves the limit there, and makes that its maximum.
    void set_limit(std::int64_t limit) final;
    [[nodiscard]] std::int64_t heaviest() const noexcept final { return max_.load(order::relaxed); }

protected:
    moving_limit(traits about, const adaptive_options& range, std::int64_t usual_initial);

    /// The next limit. The caller keeps it in range, and admits up to its whole part.
    [[nodiscard]] virtual double adjust(double limit, const observation& seen) noexcept = 0;

private:
    void learn(observation seen) noexcept;

    const std::int64_t min_;
    atomic<std::int64_t> max_;
    atomic<std::int64_t> limit_;
    [[maybe_unused]] line_gap gap_;
    atomic<std::int64_t> in_flight_;
    [[maybe_unused]] line_gap end_gap_;
    atomic<std::int64_t> restart_at_;  // from set_limit() to the rule, or 0
    atomic<bool> has_missed_drop_;
    atomic<bool> is_adjusting_;
    double exact_limit_;  // whoever set `is_adjusting_`
};

}  // namespace tollgate::detail
