// The results of a run as text, as JSON and as a page with charts.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "scaling/workloads.hpp"

namespace tollgate::scaling {

struct point {
    int cores = 1;
    outcome measured;
    double speedup = 1;  ///< Throughput, over that on one core.
};

struct curve {
    const workload* of = nullptr;
    std::vector<point> points{};
};

/// With `details`, a simulation also says where the time went and which lines were hottest.
[[nodiscard]] std::string as_table(std::span<const curve> curves, bool details);
[[nodiscard]] std::string as_json(std::span<const curve> curves);
[[nodiscard]] std::string as_page(std::span<const curve> curves);

}  // namespace tollgate::scaling
