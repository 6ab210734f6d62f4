#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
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

    /// A binary search would mispredict several times, which costs as much as the clock. So a
    /// span's leading bits choose a *slot*, which is too narrow to have more than one bound inside
    /// it.
    static constexpr int slot_bits = 3;
    static constexpr auto first_bucket_of_slot = [] {
        constexpr std::size_t per_octave = 1 << slot_bits;
        std::array<std::uint8_t, per_octave * std::bit_width(std::uint64_t{bounds.back()})> all{};
        for (std::size_t slot = 0; slot < all.size(); ++slot) {
            const auto least = static_cast<std::int64_t>((per_octave + (slot % per_octave))
                                                         << (slot / per_octave));
            all[slot] =
                static_cast<std::uint8_t>(std::ranges::lower_bound(bounds, least) - bounds.begin());
        }
        return all;
    }();

    [[nodiscard]] static constexpr std::size_t bucket_of(std::int64_t nanoseconds) noexcept {
        if (nanoseconds > bounds.back()) return bounds.size();
        const auto span = static_cast<std::uint64_t>(std::max(nanoseconds, bounds.front()));
        const auto octave = static_cast<std::size_t>(63 - std::countl_zero(span) - slot_bits);
        const std::size_t first =
            first_bucket_of_slot[((octave - 1) << slot_bits) + (span >> octave)];
        return first + (nanoseconds > bounds[first] ? 1 : 0);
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
