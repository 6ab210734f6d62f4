#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <numbers>
#include <utility>

#include "limit/strategies/latency_meter.hpp"

namespace tollgate::detail {

/// Where the knee may be: a Bayesian filter for the model, all in logarithms,
///
///     latency = baseline + max(0, load − knee)
///
/// A rise in latency may mean a lower knee or dearer work, and at one load the two look the same.
/// A rule that has to choose is sometimes wrong for good. This keeps every explanation with its
/// odds, so that later readings at another load can settle it. Each possible knee has its own
/// Kalman filter for the baseline, and they are mixed as in the interacting multiple model
/// estimator of Bar-Shalom and others.
class knee_odds {
public:
    /// `is_at_wall` if refusals are what limits the load.
    void weigh(const reading& seen, bool is_at_wall) noexcept {
        const bool is_first = !std::exchange(has_begun_, true);
        const double centre = is_first ? seen.load : std::min(seen.load, quantile(0.5));
        slide_to(std::max(std::log(seen.lightest), centre - (span / 2)));

        // The mean of max(0, over), near enough, as the load varied within the round.
        const double rounding = (least_load_variance + seen.load_variance) * 2 / std::numbers::pi;
        row<double> slowdown{};
        for (std::size_t i = 0; i < size; ++i) {
            const double over = seen.load - knee(i);
            slowdown[i] = (over + std::sqrt((over * over) + rounding)) / 2;
            if (is_first) places_[i].settled = {1, seen.latency - slowdown[i], unknown_variance};
        }
        allow_for_change(seen, slowdown, is_at_wall ? knee_falls_at_wall : knee_falls);

        double total = 0;
        for (std::size_t i = 0; i < size; ++i) {
            places_[i].settled.weigh(seen.latency - slowdown[i], seen.noise);
            places_[i].repriced.weigh(seen.latency - slowdown[i], seen.noise);
            total += places_[i].odds();
        }
        for (place& each : places_) {
            each.settled.odds /= total;
            each.repriced.odds /= total;
        }
    }

    /// The logarithm of the load that the knee is below, with probability `share`.
    [[nodiscard]] double quantile(double share) const noexcept {
        for (std::size_t i = 0; i < size; ++i) {
            const double odds = places_[i].odds();
            if (share < odds) return knee(i) + (step * ((share / odds) - 0.5));
            share -= odds;
        }
        return knee(size - 1);
    }

private:
    /// Knees 8% apart, up to thirteen times either way from the load or the likeliest knee,
    /// whichever is lower. None is below one request.
    static constexpr std::size_t size = 64;
    static constexpr double step = 0.08;
    static constexpr double span = size * step;

    /// The chances, in each round trip, that the knee moves to below the load and to above it. A
    /// rise shows only faintly, so it is given the better odds. A backend that is refusing has
    /// shown how it meets overload, and is unlikely to slow down as well.
    static constexpr double knee_falls = 0.002;
    static constexpr double knee_rises = 0.006;
    static constexpr double knee_falls_at_wall = 0.00006;

    /// Likewise that the cost of the work jumps, by about this variance. Meanwhile it drifts.
    static constexpr double cost_jumps = 0.0002;
    static constexpr double cost_jump_variance = 0.45;
    static constexpr double cost_drift = 0.00002;

    /// A cost that has jumped in the last hundred round trips is likely to move again.
    static constexpr double restless_trips = 100;
    static constexpr double restless_jumps = 0.008;
    static constexpr double restless_drift = 0.0006;

    /// The chances that all we have concluded is wrong, and the knee is higher or lower. No reading
    /// at the same load can refute that, so the doubt grows until a probe is worth making.
    static constexpr double underestimates = 0.003;
    static constexpr double overestimates = 0.00005;

    /// Added to the latter, times the square of the share that time out, which is seldom normal.
    /// Only at a full limit, or a few dead hosts would bring probe after probe.
    static constexpr double overestimates_if_timing_out = 0.2;

    /// A small limit has few samples in a round trip, and cannot afford to doubt as often.
    static constexpr double samples_per_doubt = 30;

    /// A long round is one chance of a change, not many.
    static constexpr double most_trips = 6;

    /// A new story joins the settled one at these odds. Any sooner, the two would blur into one
    /// that fits no reading.
    static constexpr double accepted = 0.02;

    /// A jump in cost counts in full toward restlessness from this size.
    static constexpr double clear_jump = 0.3;

    /// No backend has a sharper knee than this, as a variance of the load.
    static constexpr double least_load_variance = 0.003;

    /// Of a baseline before any reading.
    static constexpr double unknown_variance = 10;

    /// The places are moved once they are this many off centre.
    static constexpr double slack = 4;

    /// One explanation of the readings so far, given a knee.
    struct story {
        double odds = 0;
        double baseline = 0;
        double variance = 0;  // of the baseline

        /// Becomes the one Gaussian with the mean and variance of both.
        void absorb(const story& other) noexcept {
            if (other.odds <= 0) return;
            odds += other.odds;
            const double share = other.odds / odds;
            const double gap = other.baseline - baseline;
            baseline += share * gap;
            variance += share * (other.variance - variance + ((1 - share) * gap * gap));
        }

        void weigh(double implied_baseline, double noise) noexcept {
            const double error = implied_baseline - baseline;
            const double precision = 1 / (variance + noise);
            // Student's t with 31 degrees of freedom: an outlier is not fatal, and needs no exp().
            double surprise = 1 + (error * error * precision / 31);
            for (int squarings = 0; squarings < 4; ++squarings) surprise *= surprise;
            odds *= std::sqrt(precision) / surprise;
            baseline += error * variance * precision;
            variance *= noise * precision;
        }
    };

    struct place {
        story settled;
        story repriced;  // with another baseline: the cost has jumped, or it was misjudged

        [[nodiscard]] double odds() const noexcept { return settled.odds + repriced.odds; }
    };

    template <class T>
    using row = std::array<T, size>;

    [[nodiscard]] double knee(std::size_t index) const noexcept {
        return lowest_ + (step * static_cast<double>(index));
    }

    /// New places take after the old edge. One further down needs a baseline as much lower.
    void slide_to(double lowest) noexcept {
        const double shift = std::round((lowest - lowest_) / step);
        if (std::abs(shift) <= slack) return;
        const row<place> old = places_;
        for (std::size_t i = 0; i < size; ++i) {
            const double from = static_cast<double>(i) + shift;
            places_[i] = old[static_cast<std::size_t>(std::clamp(from, 0.0, size - 1.0))];
            places_[i].settled.baseline += step * std::min(0.0, from);
            places_[i].repriced.baseline += step * std::min(0.0, from);
        }
        lowest_ += step * shift;
    }

    void allow_for_change(const reading& seen, const row<double>& slowdown, double falls) noexcept {
        story cost;     // the baseline, wherever the knee is
        story latency;  // what is expected at this load, whatever its cause
        for (std::size_t i = 0; i < size; ++i) {
            for (const story& each : {places_[i].settled, places_[i].repriced}) {
                cost.absorb(each);
                latency.absorb({each.odds, each.baseline + slowdown[i], each.variance});
            }
        }
        const double trips = std::min(seen.trips, most_trips);
        const double each_place = cost.odds / size;
        const double doubt = each_place * std::min(trips, seen.samples / samples_per_doubt);
        const double jumps = trips * (cost_jumps + (restless_jumps * restlessness_));
        const double drift = trips * (cost_drift + (restless_drift * restlessness_));
        const double too_high = overestimates + (overestimates_if_timing_out * seen.timed_out *
                                                 seen.timed_out * (1 - seen.had_room));
        restlessness_ *= 1 - (trips / restless_trips);

        for (std::size_t i = 0; i < size; ++i) {
            auto& [settled, repriced] = places_[i];
            if (repriced.odds > std::max(settled.odds, accepted * cost.odds)) {
                const double jump = (repriced.baseline - settled.baseline) / clear_jump;
                restlessness_ += std::min(1.0, jump * jump) * repriced.odds / cost.odds;
                settled.absorb(std::exchange(repriced, {}));
            }
            const bool is_above = knee(i) > seen.load;
            repriced.absorb(
                {jumps * settled.odds, settled.baseline, settled.variance + cost_jump_variance});
            repriced.absorb({doubt * (is_above ? underestimates : too_high),
                             latency.baseline - slowdown[i], latency.variance});
            settled.absorb({each_place * trips * (is_above ? knee_rises : falls), cost.baseline,
                            cost.variance});
            settled.variance += drift;
            repriced.variance += drift;
        }
    }

    row<place> places_{};
    double lowest_ = 0;
    double restlessness_ = 0;  // about the number of recent jumps in cost
    bool has_begun_ = false;
};

}  // namespace tollgate::detail
