#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "progress.hpp"
#include "standing.hpp"

namespace tollgate::compare {

struct venue {
    bool is_live = false;
    std::string url{};  ///< In place of the scenario's backend. Implies `is_live`.
};

/// One workload for each seed, made once, so that every limiter meets the same arrivals.
class arena {
public:
    /// Reports to `meter`, if there is one.
    arena(scenario setting, std::uint64_t first_seed, int seeds, venue where, progress* meter);

    /// Simulated runs go side by side. Live ones go one at a time, or they would disturb each
    /// other.
    [[nodiscard]] std::vector<standing> run(const std::vector<std::string>& specs,
                                            const std::string& stage) const;

    /// The same arrivals in virtual time, with the capacity multiplied.
    [[nodiscard]] arena simulated(double capacity_factor = 1) const;

    /// The same in virtual time with this capacity. Any changes of capacity keep their proportion.
    [[nodiscard]] arena with_capacity(std::int64_t capacity) const;

    /// The same with more or less load. A trace is played faster or slower.
    [[nodiscard]] arena with_load_times(double factor) const;

    /// The same in virtual time, where each limit is told of every change of capacity.
    [[nodiscard]] arena told() const;

    [[nodiscard]] const scenario& setting() const noexcept { return setting_; }
    [[nodiscard]] const venue& where() const noexcept { return where_; }
    [[nodiscard]] const workload& first_load() const noexcept { return *loads_.front(); }

private:
    scenario setting_;
    std::uint64_t first_seed_;
    venue where_;
    bool is_told_ = false;
    progress* meter_;
    std::vector<std::shared_ptr<const workload>> loads_;
};

/// The specs of the published adaptive rules, each oldest first and then newest first.
[[nodiscard]] std::vector<std::string> published_rules();

/// Fixed limits in one order of service, lowest first.
struct sweep {
    std::string strategy;  ///< `fifo` or `lifo`.
    std::vector<std::int64_t> limits{};
    std::vector<standing> points{};
    std::size_t best = 0;  ///< The lowest of those that rank() cannot separate.
    std::size_t knee = 0;  ///< The lowest whose goodput ties with the highest.

    [[nodiscard]] double highest_goodput() const;
};

/// Doubles the limit until more cannot help, tries each capacity, and then closes in on the best.
[[nodiscard]] sweep sweep_limits(const arena& ground, const std::string& strategy);

}  // namespace tollgate::compare
