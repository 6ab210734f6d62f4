#include "inspect/histogram.hpp"

#include <numeric>

namespace tollgate::detail {

static_assert(std::ranges::all_of(histogram::bounds, [](std::int64_t bound) {
    const std::size_t bucket = histogram::bucket_of(bound);
    return histogram::bounds[bucket] == bound && histogram::bucket_of(bound + 1) == bucket + 1;
}));

histogram& histogram::operator+=(const histogram& other) noexcept {
    for (std::size_t i = 0; i < size; ++i) counts[i] += other.counts[i];
    total += other.total;
    longest = std::max(longest, other.longest);
    return *this;
}

percentiles histogram::summary() const noexcept {
    const std::int64_t count = std::reduce(counts.begin(), counts.end());
    // The middle of the bucket that holds the span of that rank. The first is mostly of waits that
    // took no time at all, so it counts as 0.
    const auto at = [&](std::int64_t percent) {
        std::int64_t rank = ((count * percent) + 99) / 100;
        std::size_t bucket = 0;
        while (rank > counts[bucket]) rank -= counts[bucket++];
        if (bucket == 0) return std::chrono::nanoseconds(0);
        const std::int64_t middle =
            bucket < bounds.size() ? std::midpoint(bounds[bucket - 1], bounds[bucket]) : longest;
        return std::chrono::nanoseconds(std::min(middle, longest));
    };
    return {count, at(50), at(90), at(99), std::chrono::nanoseconds(longest)};
}

histogram live_histogram::read() const noexcept {
    histogram now{.total = total_.load(relaxed), .longest = longest_.load(relaxed)};
    for (std::size_t i = 0; i < histogram::size; ++i) now.counts[i] = counts_[i].load(relaxed);
    return now;
}

}  // namespace tollgate::detail
