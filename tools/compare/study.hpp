// How one limiter, told nothing, fares against the best fixed limit chosen in hindsight.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/scenario.hpp"
#include "progress.hpp"

namespace tollgate::compare {

struct study_case {
    std::string family;  ///< `scenario`, `steady`, `falling` or `rising`.
    scenario setting;
    std::uint64_t seed;
    double goodput = 0;
    std::string best_fixed{};
    double best_fixed_goodput = 0;
    std::string best_rival{};  ///< Of the published adaptive rules, in either order of service.
    double best_rival_goodput = 0;

    /// Of the best limit that is told of each change of capacity, and either moves in proportion or
    /// stays put. It shows about how much there is to gain by adapting.
    double told_goodput = 0;
};

/// The built-in scenarios, `count` random ones with a steady capacity, and a quarter as many each
/// in which it falls and rises for a while. A larger count adds cases and keeps the earlier ones.
[[nodiscard]] std::vector<study_case> plan_study(int count, std::uint64_t seed);

void run_study(std::vector<study_case>& cases, const std::string& spec, int seeds, progress& meter);

}  // namespace tollgate::compare
