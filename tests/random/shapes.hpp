#pragma once

// Random programs that are about threads and not about permits.

#include <cstdint>

#include "random/world.hpp"

namespace tollgate::test {

/// Outside callers nest groups, loops, joins, shared limiters and a second pool around work that
/// only computes, and the pool must stay small. Returns how many leaves ran.
std::int64_t run_computing_program(dice roll, int workers);

/// Tasks wait in their own code for earlier ones, and must all finish within the cap on spares.
/// Returns how many there were.
std::int64_t run_chain_program(dice roll, int workers);

}  // namespace tollgate::test
