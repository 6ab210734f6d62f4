// An answer as labelled text and tables, before it is put in one of the formats for people.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "comparison.hpp"
#include "report/page.hpp"
#include "study.hpp"

namespace tollgate::compare {

using report::table;

struct document {
    std::vector<std::pair<std::string, std::string>> opening{};
    std::vector<table> tables{};
    std::vector<std::pair<std::string, std::string>> closing{};
};

[[nodiscard]] document lay_out(const comparison& found);
[[nodiscard]] document lay_out(const std::vector<study_case>& cases, const std::string& spec);
[[nodiscard]] document lay_out(const std::vector<scenario>& scenarios);

[[nodiscard]] std::string as_text(const document& answer, bool in_colour);
[[nodiscard]] std::string as_markdown(const document& answer);

/// Logarithmic, for values in milliseconds. Its ticks have units.
[[nodiscard]] report::axis time_axis(std::string label);

/// A whole page: the document and its charts.
[[nodiscard]] std::string as_html(const comparison& found);

}  // namespace tollgate::compare
