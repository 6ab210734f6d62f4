#pragma once

#include <algorithm>
#include <utility>

#include "limit/strategies/moving_limit.hpp"

namespace tollgate::detail {

/// The weight that has been held for several round trips, by streams or long polls, say. A limit
/// no higher would admit nothing, so there would be no sample to raise it again.
///
/// It takes a census of what is in flight, and strikes off each of those as it is released.
class long_holders {
public:
    [[nodiscard]] double known() const noexcept { return previous_.weight; }

    /// Also counts those that may yet turn out to be.
    [[nodiscard]] double suspected() const noexcept { return latest_.weight; }

    /// Puts all that are now in flight under suspicion.
    void suspect_all(const observation& seen) noexcept {
        latest_ = {seen.released, others_than(seen)};
        served_ = 0;
    }

    void sample(const observation& seen) noexcept {
        for (census* each : {&previous_, &latest_}) {
            if (seen.admitted < each->taken) each->weight -= seen.weight;
            each->weight = std::clamp(each->weight, 0.0, others_than(seen));  // some go unseen
        }
        if (!seen.is_drop) served_ += seen.weight;
        // Whatever was admitted at the very time of a census would never be struck off.
        const bool is_new_moment = std::exchange(last_release_, seen.released) < seen.released;
        if (served_ < trips_between * seen.still_in_flight || !is_new_moment) return;
        previous_ = latest_;
        suspect_all(seen);
    }

private:
    /// Few ordinary requests last this long.
    static constexpr double trips_between = 4;

    struct census {
        strategy::time_point taken;
        double weight = 0;
    };

    static double others_than(const observation& seen) noexcept {
        return std::max(0.0, seen.still_in_flight - seen.weight);
    }

    census previous_;
    census latest_;
    strategy::time_point last_release_;
    double served_ = 0;  // since the latest
};

}  // namespace tollgate::detail
