// The answer to --slo for people: sentences, tables and charts.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "comparison.hpp"
#include "report/page.hpp"

namespace tollgate::compare {

// Each gives nothing if no objective was set.

[[nodiscard]] std::vector<std::pair<std::string, std::string>> sizing_advice(
    const comparison& found);
[[nodiscard]] std::vector<report::table> sizing_tables(const comparison& found);
[[nodiscard]] std::vector<report::line_chart> sizing_charts(const comparison& found);

}  // namespace tollgate::compare
