// adaptive: Tollgate's own rule, for when the right limit is unknown.
//
// A full backend either refuses or slows down, so there are two rules, and the lower limit holds:
// one looks for the wall at which refusals begin, the other for the knee at which latency rises.
// `tollgate-compare --study 200` measures what a change to either is worth.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>

#include "limit/strategies/catalogue.hpp"
#include "limit/strategies/knee_finder.hpp"
#include "limit/strategies/long_holders.hpp"
#include "limit/strategies/moving_limit.hpp"
#include "limit/strategies/stray_filter.hpp"
#include "limit/strategies/wall_finder.hpp"

namespace tollgate::detail {
namespace {

class adaptive_limit final : public moving_limit {
public:
    explicit adaptive_limit(const adaptive_options& range)
        : moving_limit({.name = "adaptive", .queue = rules}, range, initial),
          knee_(static_cast<double>(limit())),
          asked_(knee_.limit()) {}

private:
    /// Low, since it doubles each round trip, and the knee is easiest to find from below.
    static constexpr std::int64_t initial = 8;

    /// Nothing is shed, so the queue can be called standing early. It has to be: no wait outlasts
    /// its deadline, and a queue that never stood would stay oldest first.
    static constexpr queue_rules rules{.serve = queue_rules::order::newest_if_standing_and_timed,
                                       .target = std::chrono::microseconds(500),
                                       .interval = std::chrono::milliseconds(10)};

    /// A timeout is at least a third slower than the mean of the last few successes. The slowest of
    /// them is forgotten at 2% a time.
    static constexpr double timeout_margin = 1.35;
    static constexpr double successes_in_mean = 16;
    static constexpr double fading = 0.98;

    /// This many timeouts in a row can be chance.
    static constexpr std::int64_t bad_luck = 8;

    double adjust(double limit, const observation& seen) noexcept override {
        if (limit != asked_) knee_.set_limit(limit);  // it met a bound, or set_limit() moved it
        holders_.sample(seen);

        // A dear request can time out with no wall in sight, so timeouts are left to the knee.
        const bool has_timed_out = seen.is_drop && is_late(seen);
        if (!seen.is_drop) {
            note_success(seen);
        } else if (has_timed_out ? completes_an_outage(seen) : !strays_.excuses(seen)) {
            wall_.refused(std::floor(limit), seen.in_flight, seen.admitted, seen.released);
        }
        if (!seen.is_drop || has_timed_out) tell_knee(limit, seen);

        // No cut may stop every sample. The wall gives way only to long holders that are known,
        // since a request that it lets past is refused at once, again and again.
        const double knee = std::max(knee_.limit(), room_beside(holders_.suspected(), seen));
        asked_ = std::max(std::min(knee, wall_.ceiling()), room_beside(holders_.known(), seen));
        return asked_;
    }

    static double room_beside(double held, const observation& seen) noexcept {
        return held > 0 ? held + seen.weight : 0;
    }

    [[nodiscard]] bool is_late(const observation& seen) const noexcept {
        return mean_success_ &&
               seen.round_trip > std::max(slowest_success_, timeout_margin * *mean_success_);
    }

    /// Counts a timeout. Those of a drain do not count, since only the slowest are left by then.
    bool completes_an_outage(const observation& seen) noexcept {
        const bool is_draining = seen.still_in_flight > knee_.limit() + seen.weight;
        timeouts_in_a_row_ = is_draining ? 0 : timeouts_in_a_row_ + 1;
        return timeouts_in_a_row_ > bad_luck && newest_success_ < seen.admitted;
    }

    void note_success(const observation& seen) noexcept {
        timeouts_in_a_row_ = 0;
        mean_success_ = std::lerp(mean_success_.value_or(seen.round_trip), seen.round_trip,
                                  1 / successes_in_mean);
        slowest_success_ = std::max(seen.round_trip, fading * slowest_success_);
        newest_success_ = std::max(newest_success_, seen.admitted);
        strays_.succeeded(seen);
        wall_.succeeded(seen.in_flight, seen.weight, seen.admitted, seen.released);
    }

    void tell_knee(double limit, const observation& seen) noexcept {
        const double before = knee_.limit();
        const double drains_to = std::max(before, room_beside(holders_.known(), seen));
        knee_.sample(seen, std::floor(std::min(limit, drains_to)),
                     /*is_at_wall=*/wall_.ceiling() < before);
        if (knee_.limit() < std::min(std::floor(before), seen.still_in_flight)) {
            holders_.suspect_all(seen);
        }
    }

    wall_finder wall_;
    stray_filter strays_;
    knee_finder knee_;
    long_holders holders_;
    double asked_;

    std::optional<double> mean_success_;
    double slowest_success_ = 0;
    time_point newest_success_;  // when it was admitted
    std::int64_t timeouts_in_a_row_ = 0;
};

}  // namespace

std::unique_ptr<strategy> make_adaptive(const adaptive_options& range) {
    return std::make_unique<adaptive_limit>(range);
}

}  // namespace tollgate::detail
