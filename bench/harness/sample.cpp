#include "harness/sample.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "harness/probes.hpp"
#include "harness/statistics.hpp"

namespace tollgate::bench {
namespace {

constexpr std::array<metric_traits, metric_count> metrics{{
    {metric::elapsed, "round_s", unit::seconds, false},
    {metric::time_per_operation, "s_per_op", unit::seconds, false},
    {metric::throughput, "ops_per_s", unit::per_second, true},
    {metric::cpu_per_operation, "cpu_s_per_op", unit::seconds, false},
    {metric::cpu_share, "cpus_used", unit::share, false},
    {metric::peak_memory, "peak_bytes", unit::bytes, false},
    {metric::memory_growth, "growth_bytes", unit::bytes, false},
    {metric::time_growth, "time_growth", unit::number, false},
    {metric::wait_median, "wait_p50_s", unit::seconds, false},
    {metric::wait_p99, "wait_p99_s", unit::seconds, false},
    {metric::wait_max, "wait_max_s", unit::seconds, false},
    {metric::fairness, "fairness", unit::number, true},
    {metric::least_share, "least_share", unit::share, true},
    {metric::concurrency, "concurrency", unit::number, true},
    {metric::capacity_used, "capacity_used", unit::share, true},
    {metric::refused_share, "refused_share", unit::share, false},
    {metric::threads, "threads", unit::number, false},
    {metric::wakeups, "wakeups", unit::number, false},
    {metric::shared_writes, "shared_writes_per_op", unit::number, false},
}};
static_assert(std::ranges::is_sorted(metrics, {}, &metric_traits::id), "traits() indexes by id");

}  // namespace

std::span<const metric_traits> all_metrics() {
    return metrics;
}

const metric_traits& traits(metric which) {
    return metrics.at(static_cast<std::size_t>(which));
}

stopwatch::stopwatch() : cpu_start_(process_cpu_seconds()), start_(clock::now()) {}

sample stopwatch::stop(std::int64_t operations, clock::time_point end) const {
    const double cpu = process_cpu_seconds() - cpu_start_;
    const double elapsed = to_seconds(end - start_);
    const auto count = static_cast<double>(operations);
    sample measured;
    measured[metric::elapsed] = elapsed;
    measured[metric::time_per_operation] = elapsed / count;
    measured[metric::throughput] = count / elapsed;
    measured[metric::cpu_per_operation] = cpu / count;
    measured[metric::cpu_share] = cpu / elapsed;
    measured[metric::peak_memory] = peak_resident_bytes();
    return measured;
}

void add_waits(sample& measured, std::span<const double> waits) {
    measured[metric::wait_median] = quantile(waits, 0.5);
    measured[metric::wait_p99] = quantile(waits, 0.99);
    measured[metric::wait_max] = quantile(waits, 1);
}

void add_shares(sample& measured, std::span<const std::int64_t> counts) {
    if (counts.size() < 2) return;
    const std::vector<double> shares(counts.begin(), counts.end());
    const double mean =
        std::accumulate(shares.begin(), shares.end(), 0.0) / static_cast<double>(shares.size());
    measured[metric::fairness] = jain_index(shares);
    measured[metric::least_share] = std::ranges::min(shares) / mean;
}

}  // namespace tollgate::bench
