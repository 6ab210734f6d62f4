#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "limit/strategies/moving_limit.hpp"

namespace tollgate::detail {

/// What one round of samples says. Overload multiplies, so latency and load are logarithms.
struct reading {
    double latency;  ///< Raised by timeouts.
    double noise;    ///< The variance of `latency`.
    double load;     ///< The weight in flight while these requests were.
    double load_variance;

    double samples;
    double trips;     ///< How many times the weight in flight was replaced.
    double weight;    ///< Of the mean request.
    double lightest;  ///< Of any.
    double in_flight;
    double peak;
    double spread;     ///< How much requests differ: 0 if not at all, about 1 if exponentially.
    double timed_out;  ///< A share of the samples.
    double had_room;   ///< Likewise: those that left a limit that was not full.
};

/// Gathers samples into rounds, and says how far each round can be trusted.
///
/// It averages the square roots of latencies. A plain mean is at the mercy of one dear request, and
/// a mean of logarithms at that of a few cache hits.
class latency_meter {
public:
    /// A reading, if this sample ends a round.
    std::optional<reading> add(const observation& seen, double limit) noexcept {
        const std::chrono::duration<double, std::nano> gap = seen.released - last_release_;
        last_release_ = std::max(last_release_, seen.released);

        // While a cut drains nothing starts, so only old requests finish.
        const double requests = limit / seen.weight;
        const double excess = (seen.still_in_flight / seen.weight) - std::max(requests, 1.0);
        if (excess > 0.5 && excess > drain_tolerance * std::sqrt(requests)) {
            to_skip_ += skip_after_cut;
            return std::nullopt;
        }
        if (to_skip_ > 0.5) {
            to_skip_ -= 1;
            return std::nullopt;
        }
        round_.add(seen, std::clamp(gap.count(), 0.0, seen.round_trip), limit);
        if (round_.samples < fewest_samples || seen.released < earliest_end_ ||
            round_.weight < fewest_trips * seen.still_in_flight) {
            return std::nullopt;
        }
        earliest_end_ = seen.released + shortest_round;
        return read(std::exchange(round_, {}));
    }

    /// Room has just been made for this many more, and the quickest of them will finish first.
    void expect_rush(double requests) noexcept { to_skip_ += skip_after_rise * requests; }

private:
    /// Short rounds notice a change soon. The time keeps the cost of weighing them near 1% of a
    /// CPU.
    static constexpr double fewest_samples = 12;
    static constexpr double fewest_trips = 0.5;
    static constexpr std::chrono::microseconds shortest_round{200};

    /// A cut by less than this many square roots of the limit is lost in the load's own scatter.
    static constexpr double drain_tolerance = 0.55;

    /// Samples left out for each request by which the limit has moved.
    static constexpr double skip_after_cut = 0.45;
    static constexpr double skip_after_rise = 0.35;

    /// How far latency and load move toward what Little's law says, and how much of the gap is
    /// counted as noise.
    static constexpr double latency_catch_up = 0.7;
    static constexpr double load_catch_up = 0.4;
    static constexpr double lag_noise = 0.08;

    /// Timeouts come in clusters, above all after a cut, so they count for half and are noisy.
    static constexpr double failure_share = 0.5;
    static constexpr double failure_noise = 4;

    /// The variance that remains in a whole round trip, however many samples it has.
    static constexpr double least_noise = 0.0025;

    /// The first rounds have only the quickest requests, on cold connections.
    static constexpr double first_noise = 0.3;

    /// Rounds over which the spread is averaged.
    static constexpr double spread_memory = 12;

    struct sums {
        double samples = 0;
        double root = 0;  // of each latency
        double latency = 0;
        double load = 0;  // weighted by `root`, as is the mean that it has to explain
        double load_squared = 0;
        double weight = 0;
        double in_flight = 0;
        double time_spent = 0;     // weight × time, by all in flight
        double time_reported = 0;  // the same, by those that finished
        double timed_out = 0;
        double had_room = 0;
        double peak = 0;
        double lightest = std::numeric_limits<double>::infinity();

        void add(const observation& seen, double gap, double limit) noexcept {
            const double its_root = std::sqrt(seen.round_trip);
            const double its_load = (seen.in_flight + seen.still_in_flight) / 2;
            samples += 1;
            root += its_root;
            latency += seen.round_trip;
            load += its_root * its_load;
            load_squared += its_root * its_load * its_load;
            weight += seen.weight;
            in_flight += seen.still_in_flight;
            time_spent += seen.still_in_flight * gap;
            time_reported += seen.weight * seen.round_trip;
            timed_out += seen.is_drop ? 1 : 0;
            had_room += seen.still_in_flight + seen.weight <= limit ? 1 : 0;
            peak = std::max({peak, seen.in_flight, seen.still_in_flight});
            lightest = std::min(lightest, seen.weight);
        }
    };

    /// The variance of some values over the square of their mean.
    static double relative_variance(double mean, double mean_square) noexcept {
        return std::max(0.0, (mean_square / (mean * mean)) - 1);
    }

    reading read(const sums& all) noexcept {
        const double count = all.samples;
        const double root = all.root / count;
        const double mean_load = all.load / all.root;
        const double load_variance = relative_variance(mean_load, all.load_squared / all.root);
        const double in_flight = all.in_flight / count;
        const double trips = all.weight / in_flight;
        const double had_room = all.had_room / count;

        // Squaring the mean root doubles its error, and a small sample's logarithm is biased low.
        const double spread = 4 * relative_variance(root, all.latency / count) / (1 - (1 / count));
        rounds_ += 1;
        spread_ += (spread - spread_) / std::min(rounds_ + 1, spread_memory);
        const double latency = (2 * std::log(root)) + (spread_ / (4 * count));
        const double load = std::log(mean_load) - (load_variance / 2);

        // Little's law: in a steady state, as much time is reported as is spent. After a change the
        // samples lag, since the slow requests have yet to finish. That is worth correcting only if
        // requests differ, and only at a full limit: below it, slow requests are what raise the
        // load.
        const double lag = std::log((all.time_spent + 1) / all.time_reported);
        const double correction = std::min(1.0, std::sqrt(spread_)) * (1 - had_room);
        const double beyond_chance = std::max(0.0, (lag * lag) - ((1 + spread_) / count));

        // What matters is the time spent for each success. So a backend that fails slowly whatever
        // is beyond its capacity has a knee there, like one that slows down.
        const double tries = (count + 0.5) / (count - all.timed_out + 0.5);

        return {.latency = latency + (latency_catch_up * correction * lag) +
                           (failure_share * std::log(tries)),
                .noise = ((spread_ + (failure_noise * (tries - 1))) / count) +
                         (first_noise / (rounds_ * rounds_)) +
                         ((least_noise + (lag_noise * beyond_chance)) / std::min(1.0, trips)),
                .load = std::lerp(load, std::log(in_flight), load_catch_up * correction),
                .load_variance = load_variance,
                .samples = count,
                .trips = trips,
                .weight = all.weight / count,
                .lightest = all.lightest,
                .in_flight = in_flight,
                .peak = all.peak,
                .spread = spread_,
                .timed_out = all.timed_out / count,
                .had_room = had_room};
    }

    sums round_;
    double rounds_ = 0;
    double spread_ = 1;
    double to_skip_ = 0;
    strategy::time_point last_release_;
    strategy::time_point earliest_end_;
};

}  // namespace tollgate::detail
