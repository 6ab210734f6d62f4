// The page that --report writes.
#pragma once

#include <ostream>

#include "output/wording.hpp"

namespace tollgate::bench {

void print_page(std::ostream& out, const findings& run);

}  // namespace tollgate::bench
