// vegas: estimates the backend's queue from how far a round trip is above the shortest, as in
// Netflix's concurrency-limits.

#include <cmath>
#include <limits>

#include "limit/strategies/catalogue.hpp"
#include "limit/strategies/moving_limit.hpp"

namespace tollgate::detail {
namespace {

class vegas_limit final : public moving_limit {
public:
    explicit vegas_limit(const adaptive_options& range)
        : moving_limit({.name = "vegas"}, range, published_initial) {}

private:
    // The published constants: the base is forgotten after this many samples for each unit of the
    // limit, and the queue is kept between these many steps.
    static constexpr double samples_per_base = 30;
    static constexpr double short_queue = 3;
    static constexpr double long_queue = 6;

    /// max(1, floor(log10(limit))), at a fraction of the cost.
    static double step_at(double limit) noexcept {
        double step = 1;
        for (auto rest = static_cast<std::int64_t>(limit); rest >= 100; rest /= 10) ++step;
        return step;
    }

    double adjust(double limit, const observation& seen) noexcept override {
        const bool is_probe = ++samples_ >= samples_per_base * limit;
        if (is_probe) samples_ = 0;
        // A sample that becomes the base would be compared with itself, and show no queue.
        if (is_probe || seen.round_trip < base_) {
            base_ = seen.round_trip;
            return limit;
        }
        const double step = step_at(limit);
        if (seen.is_drop) return limit - step;
        if (2 * seen.in_flight < limit) return limit;

        const double queue = std::ceil(limit * (seen.round_trip - base_) / seen.round_trip);
        if (queue <= step) return limit + (long_queue * step);
        if (queue < short_queue * step) return limit + step;
        return queue > long_queue * step ? limit - step : limit;
    }

    double base_ = std::numeric_limits<double>::infinity();
    double samples_ = 0;  // since the base was last forgotten
};

}  // namespace

std::unique_ptr<strategy> make_vegas(const adaptive_options& range) {
    return std::make_unique<vegas_limit>(range);
}

}  // namespace tollgate::detail
