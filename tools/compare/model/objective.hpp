// A service-level objective: what a run must achieve, as in `p99=250ms,completed=99.9%`.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tollgate::compare {

/// One term of it.
struct objective {
    std::string name;  ///< `completed`, `mean`, `max`, or `p` and a percentile.
    double target;     ///< The least percentage completed, or the most milliseconds of latency.
    std::optional<double> percentile{};

    [[nodiscard]] bool is_latency() const noexcept { return name != "completed"; }

    /// The share of its allowance that `figure` uses. Above 1, the target is missed.
    [[nodiscard]] double strain(double figure) const noexcept;

    /// `figure` in this term's unit.
    [[nodiscard]] std::string text_of(double figure, std::optional<double> margin = {}) const;
};

/// Latency counts only requests that are answered, so a limiter could meet any target by refusing
/// nearly all. The result therefore always has a `completed`: by default 99%, or the highest
/// percentile if that is more. Throws std::invalid_argument.
[[nodiscard]] std::vector<objective> parse_slo(std::string_view text);

[[nodiscard]] std::string describe_slo(std::span<const objective> slo);

}  // namespace tollgate::compare
