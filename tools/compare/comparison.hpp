// From settings to an answer: who runs, who wins, and what to tell the user.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "arena.hpp"
#include "settings.hpp"
#include "sizing.hpp"

namespace tollgate::compare {

/// The recommended limiter on a backend whose capacity is not what the user believes.
struct misjudgement {
    double capacity_factor;
    std::int64_t capacity;
    double goodput;
    std::string best_spec;  ///< Of the same field, on that backend.
    double best_goodput;
};

struct comparison {
    scenario setting;
    trace_notes reading;
    std::vector<std::pair<std::string, std::string>> facts;  ///< What was run, in words.
    std::vector<standing> field;
    std::vector<sweep> sweeps;
    ranking order;
    std::vector<misjudgement> misjudgements;
    std::optional<sizing> sized;  ///< If there is an objective.

    bool is_conclusive = true;  ///< If not, `order` means nothing, and `why` has the likely cause.
    std::string why;
    std::string if_misjudged;

    [[nodiscard]] const standing& winner() const { return field[order.winners.front()]; }

    /// The specs of the other winners.
    [[nodiscard]] std::vector<std::string> ties() const;

    /// Whether there is an objective, and that member of the field meets it.
    [[nodiscard]] bool meets_slo(std::size_t index) const;

    /// `best`, `tie` or nothing.
    [[nodiscard]] std::string verdict_on(std::size_t index) const;
};

[[nodiscard]] comparison run_comparison(settings wanted, progress& meter);

}  // namespace tollgate::compare
