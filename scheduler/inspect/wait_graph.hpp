#pragma once

// Finds the cycles of waits in a survey that no release can end.
//
// The library breaks a deadlock among the permits of tasks by itself (limit/deadlock.cpp). It
// cannot do that for explicit permits: a permit may be moved, so whoever took it may not be who
// gives it back. That is good enough for a diagnosis, though.
//
// The graph has a node for each party, each group and each *budget*, which is a full limiter or one
// full key of it. A party needs whatever it waits for, a budget needs any one of its holders, and a
// group needs all of its tasks. Whatever needs nothing can go on, and that is passed along the
// edges until nothing changes. What is left is stuck, and every path through it leads to a cycle.

#include <cstddef>
#include <vector>

#include "inspect/survey.hpp"

namespace tollgate::detail {

/// One party's part in a cycle. What it `awaits` is held by the next, or has the next as a task.
struct cycle_step {
    const sighting* has;  ///< Its permit, or its task in the group, that the previous waits for.
    const sighting* awaits;
};

/// Cycles that have no party in common, and that the library will not break. Linear in the survey,
/// but for sorting.
[[nodiscard]] std::vector<std::vector<cycle_step>> find_cycles(const survey& now);

}  // namespace tollgate::detail
