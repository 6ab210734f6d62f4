#pragma once

#include <algorithm>
#include <cmath>

#include "limit/strategies/moving_limit.hpp"

namespace tollgate::detail {

/// Tells refusals that a lower limit would prevent from *strays*, which come at any load: from one
/// bad replica, say. Stepping back from each of those would bring the limit down to 1.
///
/// A backend has room for as much as it has lately been serving at once. So a request that stayed
/// within that load met no wall, and the share of those that are refused is the share of strays.
/// Refusals are then excused for up to twice that share of all calls.
class stray_filter {
public:
    void succeeded(const observation& seen) noexcept {
        counted_.leak(most_strays_per_success);
        learn(seen);
        excused_.leak(excuses_per_success());
    }

    /// False if this refusal is one more than chance explains.
    [[nodiscard]] bool excuses(const observation& seen) noexcept {
        learn(seen);
        const double at_once = trips_at_once * excuses_per_success() * trip_of(seen);
        if (excused_.add_within(std::log1p(share_ / negligible_share) + at_once)) return true;
        excused_.level *= kept_after_cut;
        return false;
    }

private:
    /// Times the strays that are expected. Any fewer, and chance would often exceed it.
    static constexpr double allowance = 2;

    /// Room for one more excuse makes a run of bad luck about e times less likely to use them up.
    /// There are enough to leave this share of calls as unexcused strays, which do little harm.
    static constexpr double negligible_share = 0.0015;

    /// Besides, requests that start together have all their strays come back first.
    static constexpr double trips_at_once = 0.2;

    /// A wall uses up the excuses. With none given back, the next strays would cut the limit again.
    static constexpr double kept_after_cut = 0.5;

    /// The share is a mean over the longer of these, and starts as if a few had succeeded.
    static constexpr double share_samples = 300;
    static constexpr double share_trips = 10;
    static constexpr double assumed_successes = 10;

    /// Refusals that come any thicker are an outage or a fall in capacity, and are not counted.
    static constexpr double highest_share = 0.25;
    static constexpr double most_strays_per_success = highest_share / (1 - highest_share);
    static constexpr double most_strays_in_a_row = 4;

    /// Samples above the served load count as this much of a success, since at a wall there may be
    /// no others to wear down a share that is no longer true.
    static constexpr double fading = 0.1;

    /// It goes from here to zero, and not through the subnormal numbers, which are slow.
    static constexpr double vanishing = 1e-9;

    /// The served load is a mean too. While it lags behind a fall in capacity, refusals at the new
    /// wall look like strays, and excusing them keeps the limit there. So it is far shorter.
    static constexpr double served_samples = 32;
    static constexpr double served_trips = 0.5;

    /// A load may exceed the served one by this part of a request, since even a few quick strays
    /// leave that just short of a full limit.
    static constexpr double slack = 0.1;

    /// A light request beside heavy ones would otherwise take them for a multitude.
    static constexpr double longest_trip = 1000;

    struct leaky_bucket {
        double level = 0;

        void leak(double amount) noexcept { level = std::max(0.0, level - amount); }

        bool add_within(double size) noexcept {
            if (level + 1 > size) return false;
            level += 1;
            return true;
        }
    };

    /// About how many requests are in flight.
    static double trip_of(const observation& seen) noexcept {
        return std::min(seen.still_in_flight / seen.weight, longest_trip);
    }

    [[nodiscard]] double excuses_per_success() const noexcept {
        return allowance * share_ / (1 - share_);
    }

    void learn(const observation& seen) noexcept {
        // Requests reach the backend in any order, so a later one may have taken this one's place.
        const double load = std::max(seen.in_flight, seen.still_in_flight);
        const double trip = trip_of(seen);
        const double memory = std::max(share_samples, share_trips * trip);
        if ((load - (slack * seen.weight)) * time_ >= served_) {
            share_ -= fading * share_ / memory;
        } else if (!seen.is_drop || counted_.add_within(most_strays_in_a_row)) {
            samples_ = std::min(samples_ + 1, memory);
            share_ += ((seen.is_drop ? 1 : 0) - share_) / samples_;
        }
        share_ = share_ < vanishing ? 0 : std::min(share_, highest_share);

        const double kept = 1 - (1 / std::max(served_samples, served_trips * trip));
        const double time = seen.weight * seen.round_trip;
        time_ = (kept * time_) + time;
        served_ = (kept * served_) + (seen.is_drop ? 0 : time * seen.still_in_flight);
    }

    // Their ratio is the served load: what is in flight, less the part that is to be refused.
    double served_ = 0;
    double time_ = 0;

    double share_ = 0;
    double samples_ = assumed_successes;
    leaky_bucket counted_;
    leaky_bucket excused_;
};

}  // namespace tollgate::detail
