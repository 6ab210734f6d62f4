#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <tollgate/strategy.hpp>

namespace tollgate::detail {

/// Steps back from a refusal at once, and tries the same place again only now and then.
class wall_finder {
public:
    using time_point = strategy::time_point;

    [[nodiscard]] double ceiling() const noexcept { return ceiling_; }

    void refused(double limit, double in_flight, time_point admitted, time_point now) noexcept {
        const bool is_news = admitted >= last_cut_;
        if (!is_news && in_flight > limit) return;  // an earlier cut has answered it
        // The backend was full with less than this request made it. A stray refusal at low load
        // proves little, so it takes a quarter at most.
        ceiling_ = std::max(in_flight - 1, std::floor(0.75 * limit));
        if (is_news) {
            cut_ = std::min(cut_, std::max(1.0, limit / 4));
            ceiling_ = std::min(ceiling_, limit - cut_);
            cut_ *= 2;
            floor_ = std::min(std::exchange(before_rise_, 0), limit - 1);
            last_cut_ = now;
        }
        // A rise that fails is only taken back. Requests admitted together reach the backend in any
        // order, so the one that it refuses may have been within the old ceiling.
        ceiling_ = std::max({ceiling_, floor_, 1.0});
        refusal_time_ = now - admitted;
        successes_ = 0;
        rise_ = 1;
    }

    void succeeded(double in_flight, double weight, time_point admitted, time_point now) noexcept {
        if (2 * in_flight < ceiling_) return;  // says nothing about the wall
        successes_ += 1;
        if (successes_ * std::min(rise_, most_haste) < stay) return;
        if (successes_ * weight < ceiling_ * (rise_ > 1 ? trips_between_rises : 1)) return;
        // A refusal of the last rise may be on its way.
        if (admitted <= last_rise_ && now - last_rise_ < 2 * refusal_time_) return;
        last_rise_ = now;
        before_rise_ = ceiling_;
        ceiling_ += rise_ * weight;
        rise_ = std::min(2 * rise_, std::max(2.0, ceiling_ / weight / 2));
        cut_ = 1;
        successes_ = 0;
    }

private:
    /// Successes before the wall is tried again, so that few requests are spent on trying.
    static constexpr double stay = 40;

    /// Once a rise has gone well the next come sooner. Refusals are quick, so they need not wait
    /// for a whole round trip.
    static constexpr double most_haste = 8;
    static constexpr double trips_between_rises = 0.4;

    double ceiling_ = std::numeric_limits<double>::infinity();
    double rise_ = 1;         // doubles with each rise that goes well
    double cut_ = 1;          // doubles with each cut that was not enough
    double before_rise_ = 0;  // the last ceiling to hold, until the next refusal
    double floor_ = 0;        // for the refusals of one cut
    double successes_ = 0;
    time_point last_cut_;
    time_point last_rise_;
    time_point::duration refusal_time_{};  // of the last one
};

}  // namespace tollgate::detail
