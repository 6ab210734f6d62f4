#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include "units.hpp"

namespace tollgate::compare {

/// In milliseconds.
struct spread_of_times {
    double mean = 0;
    double p50 = 0;
    double p90 = 0;
    double p99 = 0;
    double max = 0;
};

/// The mean and the maximum are exact. A percentile is a time that was seen, at most 0.4% high.
class histogram {
public:
    void add(nanos time) {
        const auto ticks = static_cast<std::uint64_t>(time.count());
        const int shift = std::max(0, static_cast<int>(std::bit_width(ticks)) - precision - 1);
        const std::size_t index = (static_cast<std::size_t>(shift) << precision) + (ticks >> shift);
        if (index >= buckets_.size()) buckets_.resize(index + 1);
        ++buckets_[index].count;
        buckets_[index].longest = std::max(buckets_[index].longest, time);
        ++count_;
        sum_ += static_cast<double>(ticks);
    }

    [[nodiscard]] spread_of_times spread() const noexcept {
        if (count_ == 0) return {};
        return {sum_ / static_cast<double>(count_) / 1e6, percentile(50), percentile(90),
                percentile(99), percentile(100)};
    }

    /// In milliseconds.
    [[nodiscard]] double percentile(double percent) const noexcept {
        if (count_ == 0) return 0;
        constexpr double rounding = 1e-6;  // 99.9% of 1,000 is 999, and not a little more
        auto rank = static_cast<std::int64_t>(
            std::ceil((static_cast<double>(count_) * percent / 100) - rounding));
        auto at = buckets_.begin();
        for (; rank > at->count; ++at) rank -= at->count;
        return 1e3 * in_seconds(at->longest);
    }

private:
    static constexpr int precision = 8;  // bits kept after the leading one

    struct bucket {
        std::int64_t count = 0;
        nanos longest{};
    };

    std::vector<bucket> buckets_;
    std::int64_t count_ = 0;
    double sum_ = 0;
};

}  // namespace tollgate::compare
