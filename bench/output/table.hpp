// The closing side-by-side table, for a terminal and for Markdown.
#pragma once

#include <ostream>

#include "output/wording.hpp"

namespace tollgate::bench {

void print_table(std::ostream& out, const findings& run);
void print_markdown(std::ostream& out, const findings& run);

}  // namespace tollgate::bench
