// adaptive: Tollgate's own rule, for when the right limit is unknown.
//
// A full backend either refuses or slows down, so there are two rules, and the lower limit holds:
// one looks for the wall at which refusals begin, the other for the knee at which latency rises.
// `tollgate-compare --study 200` measures what a change to either is worth.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

#include "limit/strategies/catalogue.hpp"
#include "limit/strategies/knee_finder.hpp"
#include "limit/strategies/moving_limit.hpp"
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

    /// A slow success is forgotten at 2% a time.
    static constexpr double fading = 0.98;

    /// This many timeouts in a row can be chance.
    static constexpr std::int64_t bad_luck = 8;

    double adjust(double limit, const observation& seen) noexcept override {
        if (limit != asked_) knee_.set_limit(limit);  // it met a bound, or set_limit() moved it

        // A drop that outlasts every recent success is a timeout. A dear request can have one with
        // no wall in sight, so it counts only as a latency, unless nothing has got through since.
        const bool is_timeout =
            seen.is_drop && slowest_success_ > 0 && seen.round_trip > slowest_success_;
        drops_in_a_row_ = seen.is_drop ? drops_in_a_row_ + 1 : 0;
        if (!seen.is_drop) {
            slowest_success_ = std::max(seen.round_trip, fading * slowest_success_);
            newest_success_ = std::max(newest_success_, seen.admitted);
            wall_.succeeded(seen.in_flight, seen.weight, seen.admitted, seen.released);
        } else if (!is_timeout || (drops_in_a_row_ > bad_luck && newest_success_ < seen.admitted)) {
            wall_.refused(std::floor(limit), seen.in_flight, seen.admitted, seen.released);
        }
        if (!seen.is_drop || is_timeout) knee_.sample(seen, std::floor(limit));
        asked_ = std::min(knee_.limit(), wall_.ceiling());
        return asked_;
    }

    wall_finder wall_;
    knee_finder knee_;
    double asked_;
    std::int64_t drops_in_a_row_ = 0;
    double slowest_success_ = 0;
    time_point newest_success_;  // when it was admitted
};

}  // namespace

std::unique_ptr<strategy> make_adaptive(const adaptive_options& range) {
    return std::make_unique<adaptive_limit>(range);
}

}  // namespace tollgate::detail
