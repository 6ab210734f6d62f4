// One limiter on one workload, and what came of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/dice.hpp"
#include "model/histogram.hpp"
#include "model/scenario.hpp"

namespace tollgate::compare {

/// Each request ends in exactly one of the first four.
struct request_counts {
    double completed = 0;  ///< Answered within the deadline.
    double refused = 0;    ///< By the limiter or the backend, with no retry left.
    double expired = 0;    ///< The deadline passed in the queue.
    double late = 0;       ///< The deadline passed at the backend.

    double backend_refusals = 0;  ///< Attempts, retried or not.
    double retries = 0;

    [[nodiscard]] double offered() const noexcept { return completed + refused + expired + late; }
};

/// A stretch of a run.
struct slice {
    std::int64_t arrived = 0;
    std::int64_t completed = 0;
    std::int64_t answered = 0;  ///< In time or late.
    double total_latency_s = 0;
    std::int64_t limit = 0;  ///< The last seen.
    std::int64_t longest_queue = 0;
};

struct key_share {
    std::string key;
    double completed;  ///< As a share of what the key offered.
};

struct run_result {
    request_counts counts;
    double elapsed_s = 0;     ///< Until arrivals end, or the last completion if that is later.
    double goodput = 0;       ///< Completed per second.
    spread_of_times wait;     ///< From arrival to the admission that was answered.
    spread_of_times latency;  ///< From arrival to the answer, in time or late.
    double fairness = 1;
    std::optional<key_share> worst_key;  ///< If there are several keys.
    std::optional<double> recovery_s;    ///< If there was an upset. Infinite for never.
    std::int64_t peak_in_flight = 0;     ///< By weight.
    bool has_queued = false;             ///< If not, a higher limit would have changed nothing.

    std::vector<double> slo_figures;  ///< One for each term of the scenario's objective.

    nanos slice_length{};
    std::vector<slice> timeline;
};

struct run_plan {
    const scenario& setting;
    const workload& load;
    std::string spec;
    std::uint64_t seed;  ///< For the jitter of retries, and the backend's luck.

    /// The limit is rescaled with the capacity, the moment that it changes. Only a simulation can.
    bool is_told = false;

    /// Whether a flaky backend refuses this try. Every limiter meets the same luck.
    [[nodiscard]] bool is_unlucky(const arrival& request, int retries_made) const noexcept {
        const auto index = static_cast<std::uint64_t>(&request - load.arrivals.data());
        return setting.backend.flaky > 0 &&
               uniform_for({seed, index, static_cast<std::uint64_t>(retries_made)}) <
                   setting.backend.flaky;
    }
};

/// `none`, or whatever limiter::parse() takes, as the latter. Throws std::invalid_argument.
[[nodiscard]] std::string library_spec(std::string_view spec);
[[nodiscard]] bool means_no_limit(std::string_view spec);

/// In virtual time.
[[nodiscard]] run_result simulate(const run_plan& plan);

/// In real time, against the scenario's backend or, if there is one, `url`.
[[nodiscard]] run_result run_live(const run_plan& plan, const std::string& url);

}  // namespace tollgate::compare
