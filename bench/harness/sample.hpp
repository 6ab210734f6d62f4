// What one contender measured in one round.
#pragma once

#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

namespace tollgate::bench {

using clock = std::chrono::steady_clock;

/// Times are in seconds and memory is in bytes.
enum class metric : std::uint8_t {
    elapsed,
    time_per_operation,
    throughput,
    cpu_per_operation,
    cpu_share,
    peak_memory,
    memory_growth,
    time_growth,
    wait_median,
    wait_p99,
    wait_max,
    fairness,
    least_share,
    concurrency,
    capacity_used,
    refused_share,
    threads,
    wakeups,
    shared_writes,
};
inline constexpr std::size_t metric_count = static_cast<std::size_t>(metric::shared_writes) + 1;

enum class unit : std::uint8_t { seconds, per_second, bytes, share, number };

struct metric_traits {
    metric id;
    std::string_view key;  ///< The name of its counter in Google Benchmark's output.
    bench::unit unit;
    bool higher_is_better;
};

std::span<const metric_traits> all_metrics();
const metric_traits& traits(metric which);

/// Trivially copyable, because it crosses a socket. A metric that was not measured is NaN.
class sample {
public:
    sample() { values_.fill(std::numeric_limits<double>::quiet_NaN()); }

    double& operator[](metric which) { return values_.at(static_cast<std::size_t>(which)); }
    double operator[](metric which) const { return values_.at(static_cast<std::size_t>(which)); }
    [[nodiscard]] bool has(metric which) const { return !std::isnan((*this)[which]); }

private:
    std::array<double, metric_count> values_{};
};

inline double to_seconds(clock::duration duration) {
    return std::chrono::duration<double>(duration).count();
}

/// Measures wall time, and the CPU time of the whole process, from its construction.
class stopwatch {
public:
    stopwatch();
    [[nodiscard]] sample stop(std::int64_t operations, clock::time_point end = clock::now()) const;

private:
    double cpu_start_;
    clock::time_point start_;
};

/// Adds the median, 99th percentile and maximum of `waits`.
void add_waits(sample& measured, std::span<const double> waits);

/// Adds how evenly the operations were divided, given each thread's count of them.
void add_shares(sample& measured, std::span<const std::int64_t> counts);

}  // namespace tollgate::bench
