#include <fmt/format.h>

#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

/// Ten would be linear. The rest is for the caches, which the larger job outgrows.
constexpr double most_growth = 25;

}  // namespace

section growth_rows(const settings& chosen) {
    section all{"Cost follows the job: the time at ten times the size, over the time at one"};
    const auto add = [&](workload shape, const char* name, const char* title, int size) {
        const int count = chosen.pick(20, size, size);
        all.rows.push_back({.name = fmt::format("growth/{}", name),
                            .workload = shape,
                            .given = {.cpus = chosen.cpus},
                            .criteria = {{.title = fmt::format("{}, from {}", title, count),
                                          .metric = metric::time_growth,
                                          .basis = basis::median,
                                          .target = most_growth}},
                            .count = count,
                            .rounds = chosen.pick(1, 3, 5),
                            .cold = true,
                            .alone = true});
    };
    add(workload::growing_lenders, "lenders", "Holders that wait for children", 2'000);
    add(workload::growing_futures, "futures", "Futures read out of order", 10'000);
    add(workload::growing_errors, "errors", "Cancelled tasks that all throw", 2'000);
    add(workload::growing_full_queue, "full_queue", "A full queue of one priority", 5'000);
    // A shorter chain fits the task memory that the warm-up leaves, and only the long one would pay
    // for fresh pages.
    add(workload::growing_limited_chain, "limited_chain", "Nested limited groups", 10'000);
    add(workload::growing_cancelled_chain, "cancelled_chain", "Nested groups, cancelled", 30'000);
    return all;
}

}  // namespace tollgate::bench
