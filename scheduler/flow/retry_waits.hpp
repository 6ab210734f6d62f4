#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include <tollgate/retry.hpp>

#include "flow/scramble.hpp"

namespace tollgate::detail {

/// The waits between a retry's attempts. It is plain logic, and reads no clock.
///
/// A wait is drawn from the upper half of a bound that doubles. Drawing from the whole of it would
/// spread callers further, but some would then come back at once to a backend that has just said
/// no.
class retry_waits {
public:
    using duration = std::chrono::nanoseconds;

    /// Those with different seeds wait for different times.
    retry_waits(const retry_options& options, std::uint64_t seed) noexcept
        : cap_(options.max_backoff.value_or(
              times_at_most(options.backoff, default_growth, duration::max()))),
          bound_(std::min(options.backoff, cap_)),
          random_(seed) {}

    [[nodiscard]] duration next() noexcept {
        const duration most = std::exchange(bound_, times_at_most(bound_, 2, cap_));
        random_ = scramble(random_ + 1);
        const std::uint64_t spread = static_cast<std::uint64_t>(most.count() / 2) + 1;
        return most - duration(static_cast<std::int64_t>(random_ % spread));
    }

private:
    /// Six doublings take the default backoff to 6.4 s.
    static constexpr std::int64_t default_growth = 64;

    static duration times_at_most(duration length, std::int64_t factor, duration most) noexcept {
        return length > most / factor ? most : length * factor;
    }

    const duration cap_;
    duration bound_;
    std::uint64_t random_;
};

}  // namespace tollgate::detail
