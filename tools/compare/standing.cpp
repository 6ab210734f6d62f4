#include "standing.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

namespace tollgate::compare {
namespace {

/// The two-sided 95% point of Student's t.
double student_t(std::size_t degrees) {
    constexpr std::array exact{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
    return degrees <= exact.size() ? exact[degrees - 1]
                                   : 1.96 + (2.7 / static_cast<double>(degrees));
}

struct criterion {
    const char* merit;
    measure score;  ///< More is better.

    // A gap is too small to act on if it is within this share of the best score, plus this much.
    double relative_slack;
    double absolute_slack;
};

double share_of_offered(double count, const run_result& run) {
    return count / std::max(1.0, run.counts.offered());
}

/// Drops those that are behind the best by more than the slack and more than chance explains. Seeds
/// are compared in pairs: both had the same arrivals, so most of the noise cancels. Chance excuses
/// twice the slack at most, or an erratic limiter would tie with everything.
bool keep_best(std::vector<std::size_t>& left, std::span<const standing> field,
               const criterion& by) {
    const standing& best = field[*std::ranges::max_element(
        left, {}, [&](std::size_t index) { return field[index].of(by.score).mean; })];
    const double slack = (by.relative_slack * std::abs(best.of(by.score).mean)) + by.absolute_slack;
    return std::erase_if(left, [&](std::size_t index) {
               std::vector<double> gaps(best.runs.size());
               std::ranges::transform(best.runs, field[index].runs, gaps.begin(), std::minus(),
                                      by.score, by.score);
               const estimate gap = estimate_of(gaps);
               return gap.mean > std::clamp(gap.margin.value_or(0), slack, 2 * slack);
           }) > 0;
}

}  // namespace

estimate estimate_of(std::span<const double> samples) {
    const auto count = static_cast<double>(samples.size());
    const double mean = std::accumulate(samples.begin(), samples.end(), 0.0) / count;
    if (samples.size() < 2) return {mean, std::nullopt};
    double squares = 0;
    for (const double each : samples) squares += (each - mean) * (each - mean);
    return {mean, student_t(samples.size() - 1) * std::sqrt(squares / (count - 1) / count)};
}

estimate standing::of(const measure& figure) const {
    std::vector<double> samples(runs.size());
    std::ranges::transform(runs, samples.begin(), figure);
    return estimate_of(samples);
}

estimate standing::p99_latency() const {
    return of([](const run_result& run) { return run.latency.p99; });
}

spread_of_times standing::mean_of(spread_of_times run_result::* times) const {
    const auto mean = [&](double spread_of_times::* part) {
        return of([&](const run_result& run) { return run.*times.*part; }).mean;
    };
    spread_of_times all{mean(&spread_of_times::mean), mean(&spread_of_times::p50),
                        mean(&spread_of_times::p90), mean(&spread_of_times::p99), 0};
    for (const run_result& run : runs) all.max = std::max(all.max, (run.*times).max);
    return all;
}

request_counts standing::counts() const {
    request_counts means;
    double total = 0;  // a whole number, so that every limiter's offered comes out the same
    double rounded_so_far = 0;
    for (const auto part :
         {&request_counts::completed, &request_counts::refused, &request_counts::expired,
          &request_counts::late, &request_counts::backend_refusals, &request_counts::retries}) {
        for (const run_result& run : runs) total += run.counts.*part;
        means.*part = std::round(total / static_cast<double>(runs.size())) - rounded_so_far;
        rounded_so_far += means.*part;
    }
    return means;
}

std::optional<double> standing::recovery_s() const {
    if (!runs.front().recovery_s) return std::nullopt;
    return of([](const run_result& run) { return run.recovery_s.value_or(0); }).mean;
}

ranking rank(std::span<const standing> field, bool is_batch, std::vector<std::size_t> among) {
    std::vector<std::size_t> left = std::move(among);
    if (left.empty()) {
        left.resize(field.size());
        std::iota(left.begin(), left.end(), 0);
    }
    if (is_batch) {
        keep_best(left, field,
                  {"", [](const run_result& run) { return run.counts.completed; }, 0, 0});
    }
    keep_best(left, field, {"", &run_result::goodput, 0.01, 0});

    ranking result{.best_goodput = left, .winners = {}, .merits = {}};
    const std::array<criterion, 3> tie_breaks{{
        {"is fairer between keys", &run_result::fairness, 0, 0.02},
        {"draws fewer refusals from the backend",
         [](const run_result& run) { return -share_of_offered(run.counts.backend_refusals, run); },
         0, 0.01},
        {"has a lower p99 latency", [](const run_result& run) { return -run.latency.p99; }, 0.05,
         0},
    }};
    for (const criterion& each : tie_breaks) {
        if (keep_best(left, field, each)) result.merits.emplace_back(each.merit);
    }
    result.winners = left;
    return result;
}

}  // namespace tollgate::compare
