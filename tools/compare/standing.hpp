// A limiter's runs, one for each seed, and how to rank them against another's.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace tollgate::compare {

struct estimate {
    double mean = 0;
    std::optional<double> margin;  ///< Half of a 95% interval. One run gives none.
};

[[nodiscard]] estimate estimate_of(std::span<const double> samples);

using measure = std::function<double(const run_result&)>;

struct standing {
    std::string spec;
    std::string role;  ///< Why it is among the results, if the user did not name it.
    std::vector<run_result> runs;

    [[nodiscard]] estimate of(const measure& figure) const;
    [[nodiscard]] estimate goodput() const { return of(&run_result::goodput); }
    [[nodiscard]] estimate p99_latency() const;
    [[nodiscard]] spread_of_times mean_of(spread_of_times run_result::* times) const;

    /// Means, rounded so that they still add up to the number offered.
    [[nodiscard]] request_counts counts() const;

    /// If there was an upset. Infinite if some run never recovered.
    [[nodiscard]] std::optional<double> recovery_s() const;
};

struct ranking {
    std::vector<std::size_t> best_goodput;  ///< Those that cannot be told from the highest.
    std::vector<std::size_t> winners;       ///< Those of them that nothing else separates.
    std::vector<std::string> merits;        ///< What set the winners apart from the others.
};

/// By goodput, then fairness, then refusals by the backend, then p99 latency. In a batch, finishing
/// every item comes first. Indices are in the order of `field`, which must not be empty. If
/// `among` has any, only those are ranked.
[[nodiscard]] ranking rank(std::span<const standing> field, bool is_batch,
                           std::vector<std::size_t> among = {});

}  // namespace tollgate::compare
