// Every row of the benchmark, with its target.
#pragma once

#include <vector>

#include "harness/row.hpp"
#include "settings.hpp"

namespace tollgate::bench {

/// The sections that the preset includes, in the order of the table.
std::vector<section> catalogue(const settings& chosen);

section everyday_rows(const settings& chosen);
section fork_join_rows(const settings& chosen);
section loop_rows(const settings& chosen);
section numeric_rows(const settings& chosen);
section flow_rows(const settings& chosen);
section fan_out_rows(const settings& chosen);
section blocking_rows(const settings& chosen);
section semaphore_rows(const settings& chosen);
section fairness_rows(const settings& chosen);
section strategy_rows(const settings& chosen);
section adaptive_rows(const settings& chosen);
section tracking_rows(const settings& chosen);
section coroutine_rows(const settings& chosen);
section redis_rows(const settings& chosen);
section footprint_rows(const settings& chosen);
section growth_rows(const settings& chosen);
section shared_write_rows(const settings& chosen);
section sweep_rows(const settings& chosen);
section grid_rows(const settings& chosen);
section demo_rows(const settings& chosen);

/// One producer of tasks that each compute for `work`, without name or criteria.
row sized_tasks_row(const settings& chosen, int limit, std::chrono::nanoseconds work);

}  // namespace tollgate::bench
