// A row is one workload with its parameters: one benchmark, as Google Benchmark sees it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "harness/peer.hpp"

namespace tollgate::bench {

/// Two contenders whose costs differ by no more than this share are level, however steady the
/// rounds.
inline constexpr double level_margin = 0.03;

/// The target where the aim is only not to be behind.
inline constexpr double level_target = 1 - level_margin;

enum class basis : std::uint8_t {
    ratio,   ///< The rival's value divided by the subject's: the median over the rounds.
    excess,  ///< The subject's value less the rival's: the median over the rounds.
    median,  ///< The subject's own value, in its median round.
    worst,   ///< The subject's own value, in its worst round.
};

/// A second way to meet a target: a ratio against another peer.
struct alternative_target {
    std::string rival;
    double ratio = 0;
    std::string wording;
};

/// One line of the closing table.
struct criterion {
    std::string title;
    bench::metric metric = metric::time_per_operation;
    bench::basis basis = basis::ratio;
    std::optional<double> target{};
    /// The peer whose best idiom is compared. Empty means the best of all peers.
    std::string rival = "oneTBB";
    std::optional<alternative_target> alternative{};
    /// The rival does only part of the subject's job, so the ratio is a price and not a contest.
    bool yardstick = false;

    /// A bound that must hold in every round is a promise to users. Any other is the project's aim.
    [[nodiscard]] bool is_promise() const { return target && basis == basis::worst; }
};

/// Where a row lies on a curve.
struct sweep_point {
    std::string curve;
    std::string axis;
    double x = 0;
    bench::unit unit = unit::number;
};

struct row {
    std::string name;
    bench::workload workload{};
    parameters given{};
    std::vector<criterion> criteria{};

    std::int64_t count = 0;               ///< 0: whatever fills a round, for each contender.
    std::chrono::nanoseconds duration{};  ///< For a workload that runs by the clock.
    int rounds = 0;                       ///< 0: as many as the schedule says.
    bool cold = false;                    ///< A new process for each round, and no warm-up.
    bool alone = false;                   ///< Leaves the peers out.
    std::optional<sweep_point> sweep{};

    [[nodiscard]] bool calibrated() const { return count == 0 && duration.count() == 0; }
};

/// A target for the geometric mean of the ratios of a section's rows.
struct mean_target {
    std::string title;
    double ratio = 0;
};

struct section {
    std::string title;
    std::vector<row> rows{};
    std::optional<mean_target> mean{};
    bool grid = false;  ///< Its rows differ only in limit and task size.
};

}  // namespace tollgate::bench
