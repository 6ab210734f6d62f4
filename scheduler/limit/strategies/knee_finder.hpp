#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "limit/strategies/knee_odds.hpp"
#include "limit/strategies/latency_meter.hpp"

namespace tollgate::detail {

/// Keeps the limit a little above the knee, which is the load at which latency starts to rise.
///
/// Readings at one load cannot tell where that is. So when the odds grow that the knee is well
/// below the limit, or above it, a *probe* holds the limit lower or higher for a round trip or two.
class knee_finder {
public:
    explicit knee_finder(double limit) noexcept : usual_(limit) {}

    [[nodiscard]] double limit() const noexcept {
        if (probe_ == probe::none) return usual_;
        return probe_ == probe::up ? std::max(usual_, probed_) : std::min(usual_, probed_);
    }

    void set_limit(double limit) noexcept { usual_ = limit; }

    /// `in_force` differs from limit() if something else has the last word, such as the wall.
    void sample(const observation& seen, double in_force, bool is_at_wall) noexcept {
        const std::optional<reading> round = meter_.add(seen, in_force);
        if (!round) return;
        const double before = limit();
        odds_.weigh(*round, is_at_wall);
        const double aimed_at = odds_.quantile(aim);
        const double median = odds_.quantile(0.5);
        steer(*round, aimed_at);
        const bool is_capped =
            !is_at_wall && round->in_flight > full * in_force && median > round->load;
        capped_samples_ = is_capped ? capped_samples_ + round->samples : 0;
        if (probe_ != probe::none) {
            continue_probe(*round);
        } else if ((rest_ -= round->samples) <= 0 &&
                   round->in_flight > full * std::min(in_force, recent_peak_)) {
            consider_probe(*round, aimed_at, median);
        }
        if (seen.still_in_flight + round->weight > before) {
            const double rise = limit() - before - std::max(round->weight, slight_rise * before);
            meter_.expect_rush(std::max(0.0, rise / round->weight));
        }
    }

private:
    enum class probe : std::uint8_t { none, down, up };

    /// Too low a limit costs more than too high a one, so it goes by an upper quantile of the knee.
    static constexpr double aim = 0.72;

    /// Above that come a margin, as a logarithm, and a request or two. They keep the backend busy
    /// and let a rise in its capacity show. Timeouts are their price, so the share that time out is
    /// taken off, and half as much again.
    static constexpr double margin = 0.15;
    static constexpr double spare_requests = 1.4;
    static constexpr double timeout_price = 1.5;
    static constexpr double least_margin = -0.1;

    /// Over the most that was in flight. More would go unused, and so untested.
    static constexpr double most_growth = 2.2;

    /// In one round. A deeper one leaves only the slowest in flight, whose samples ask for another.
    static constexpr double deepest_cut = 0.5;

    /// A backend that keeps up on average gets more: its short requests would wait behind long
    /// ones.
    static constexpr double margin_for_peaks = 0.12;

    /// What the share of timeouts is averaged over, and that of the time with room.
    static constexpr double timeout_samples = 500;
    static constexpr double room_trips = 30;

    /// A probe needs the load this close to the limit or to its own recent peak. One that began as
    /// a burst drained away would hold back the next.
    static constexpr double full = 0.75;

    /// A rise by less than this share does not disturb a round.
    static constexpr double slight_rise = 0.1;

    /// It probes down once the knee is this likely to be this far, as a logarithm, below the aim.
    /// With the margin, that leaves the limit within about one and a half times the knee.
    static constexpr double odds_to_probe_down = 0.17;
    static constexpr double far_below = 0.27;
    static constexpr double probe_depth = 0.6;

    /// Probing up leaves nothing idle, so it needs less reason.
    static constexpr double odds_to_probe_up = 0.05;
    static constexpr double probe_height = 1.18;

    /// At the maximum, nothing refutes a higher knee, so the odds alone would never call for a
    /// probe down. It makes one anyway, for about one part in this many of the time.
    static constexpr double capped_time_per_probe = 200;

    /// A probe lasts until its latency is known to about 20%, and for this many round trips.
    static constexpr double probe_variance = 0.045;
    static constexpr double probe_trips = 1.75;

    /// The rest after it, in lengths of the probe. It grows with each recent probe down, so that a
    /// backend that cannot be read is not probed all the time.
    static constexpr double rest_after_up = 1;
    static constexpr double rest_after_down = 0.5;
    static constexpr double rest_per_recent_probe = 0.8;
    static constexpr double recent_trips = 150;

    /// Samples before the first probe. Until then the limit is climbing, which tells as much.
    static constexpr double first_rest = 60;

    static void fade(double& mean, double toward, double share) noexcept {
        mean += (toward - mean) * std::min(1.0, share);
    }

    /// In samples.
    static double probe_length(const reading& round) noexcept {
        return std::max(round.spread / probe_variance,
                        probe_trips * round.in_flight / round.weight);
    }

    void steer(const reading& round, double aimed_at) noexcept {
        fade(timed_out_, round.timed_out, round.samples / timeout_samples);
        fade(had_room_, round.had_room, round.trips / room_trips);
        fade(recent_peak_, round.peak, round.trips / recent_trips);
        recent_peak_ = std::max(recent_peak_, round.peak);
        fade(recent_probes_, 0, round.trips / recent_trips);

        const double above = std::max(least_margin, margin - (timeout_price * timed_out_)) +
                             (margin_for_peaks * had_room_ * round.spread);
        const double padded = std::exp(aimed_at + above);
        const double wanted = padded + (spare_requests * std::min(round.weight, padded));
        usual_ = std::clamp(wanted, std::min(usual_, deepest_cut * round.in_flight),
                            std::max(usual_, most_growth * round.peak));
        if (probe_ == probe::up && probed_ < wanted) probe_ = probe::none;
    }

    void consider_probe(const reading& round, double aimed_at, double median) noexcept {
        const bool may_be_far_above =
            median < round.load &&
            odds_.quantile(odds_to_probe_down) < std::min(aimed_at, round.load) - far_below;
        if (may_be_far_above ||
            capped_samples_ >
                capped_time_per_probe * std::max(probe_length(round), round.samples)) {
            capped_samples_ = 0;
            probe_ = probe::down;
            const double lower =
                std::min(probe_depth * round.in_flight, round.in_flight - round.weight);
            probed_ = std::max(std::round(lower), round.weight);
        } else if (aimed_at < round.load && odds_.quantile(1 - odds_to_probe_up) > round.load) {
            probe_ = probe::up;
            probed_ = (probe_height * usual_) + (round.weight / 2);
        }
        probe_samples_ = 0;
    }

    void continue_probe(const reading& round) noexcept {
        probe_samples_ += round.samples;
        if (probe_samples_ <= probe_length(round)) return;
        if (std::exchange(probe_, probe::none) == probe::up) {
            rest_ = probe_samples_ * rest_after_up;
        } else {
            rest_ = probe_samples_ * (rest_after_down + (rest_per_recent_probe * recent_probes_));
            recent_probes_ += 1;
        }
    }

    latency_meter meter_;
    knee_odds odds_;
    double usual_;  // the limit between probes
    double timed_out_ = 0;
    double had_room_ = 0;
    double recent_peak_ = 0;

    probe probe_ = probe::none;
    double probed_ = 0;  // the limit during one
    double probe_samples_ = 0;
    double rest_ = first_rest;  // samples until the next may start
    double recent_probes_ = 0;
    double capped_samples_ = 0;  // in a row
};

}  // namespace tollgate::detail
