#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <tollgate/snapshot.hpp>

namespace tollgate::detail {

/// Spans of time, in buckets whose bounds are about a quarter apart.
struct histogram {
    /// The upper bounds, in nanoseconds, from 1 µs to 1000 s. They are round, and not powers of
    /// two, so that the few that Prometheus is given are exact. One more bucket takes the rest.
    static constexpr auto bounds = [] {
        constexpr std::array<std::int64_t, 12> decade{1000, 1250, 1500, 1750, 2000, 2500,
                                                      3000, 3500, 4000, 5000, 6250, 8000};
        std::array<std::int64_t, (9 * decade.size()) + 1> all{};
        for (std::size_t i = 0; i < all.size(); ++i) {
            all[i] = i < decade.size() ? decade[i] : 10 * all[i - decade.size()];
        }
        return all;
    }();
    static constexpr std::size_t size = bounds.size() + 1;

    [[nodiscard]] static std::size_t bucket_of(std::int64_t nanoseconds) noexcept {
        if (nanoseconds <= bounds.front())
            return 0;  // the only spans for which a search would show
        return static_cast<std::size_t>(std::ranges::lower_bound(bounds, nanoseconds) -
                                        bounds.begin());
    }

    histogram& operator+=(const histogram& other) noexcept;
    [[nodiscard]] percentiles summary() const noexcept;

    std::array<std::int64_t, size> counts{};
    double total = 0;  ///< In nanoseconds, which would overflow an integer.
    std::int64_t longest = 0;
};

/// A histogram that one thread writes, with no read-modify-write, and any may read.
class live_histogram {
public:
    void add(std::int64_t nanoseconds) noexcept {
        std::atomic<std::int64_t>& count = counts_[histogram::bucket_of(nanoseconds)];
        count.store(count.load(relaxed) + 1, relaxed);
        total_.store(total_.load(relaxed) + static_cast<double>(nanoseconds), relaxed);
        if (nanoseconds > longest_.load(relaxed)) longest_.store(nanoseconds, relaxed);
    }

    [[nodiscard]] histogram read() const noexcept;

private:
    static constexpr auto relaxed = std::memory_order::relaxed;

    std::atomic<double> total_;
    std::atomic<std::int64_t> longest_;
    std::array<std::atomic<std::int64_t>, histogram::size> counts_;
};

}  // namespace tollgate::detail
